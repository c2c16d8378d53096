package handlers

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
)

// Starting is the handler of a gateway that cannot serve yet. It is alive, and
// tells every other request what it is doing.
func Starting(doing func() string) http.Handler {
	router := echo.New()
	router.GET("/healthz", new(server).GetHealth)
	router.HTTPErrorHandler = func(_ error, c echo.Context) { sendProblem(c, errStarting(doing())) }
	return router
}

func errStarting(doing string) *api.Problem {
	return api.Problemf(api.CodeUnavailable, "the gateway is starting (%s): try again", cmp.Or(doing, "loading its data"))
}
