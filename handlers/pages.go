package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
)

// mountPages adds the static routes, which need no token.
func mountPages(router *echo.Echo) {
	router.GET("/openapi.yaml", func(c echo.Context) error { return c.Blob(http.StatusOK, "application/yaml", api.OpenAPI) })
}
