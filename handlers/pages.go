package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"
	swaggerui "github.com/swaggest/swgui/v5/static"
	"github.com/vearutop/statigz"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/web"
)

const (
	// ownOrigin lets a page load from this gateway and call it, sockets included, and nothing else.
	ownOrigin = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	// consolePolicy also has the browser refuse any string as markup.
	consolePolicy = ownOrigin + "img-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'"
	// explorerPolicy admits the icons in Swagger UI's style sheet.
	explorerPolicy = ownOrigin + "img-src 'self' data:"
)

// mountPages adds the static routes, which need no token.
func mountPages(router *echo.Echo) {
	ours, swagger := statigz.FileServer(web.Files), statigz.FileServer(swaggerui.FS)
	get := func(route string, handler echo.HandlerFunc) {
		router.Match([]string{http.MethodGet, http.MethodHead}, route, handler)
	}
	get("/", serveFile(ours, "/console/", consolePolicy))
	get("/console/*", serveFile(ours, "/console/", consolePolicy))
	get("/halfway.js", serveFile(ours, "/halfway.js", consolePolicy))
	get("/docs", serveFile(ours, "/explorer/", explorerPolicy))
	get("/docs/start.js", serveFile(ours, "/explorer/start.js", explorerPolicy))
	get("/docs/theme.css", serveFile(ours, "/explorer/theme.css", explorerPolicy))
	get("/docs/swagger-ui.css", serveFile(swagger, "/swagger-ui.css", explorerPolicy))
	get("/docs/swagger-ui-bundle.js", serveFile(swagger, "/swagger-ui-bundle.js", explorerPolicy))
	get("/openapi.yaml", serveSpec(api.OpenAPI))
	get("/asyncapi.yaml", serveSpec(api.AsyncAPI))
	// The pages link to their files by relative addresses, so each has one address of its own.
	get("/console/", redirectTo("../"))
	get("/docs/", redirectTo("../docs"))
}

// serveFile serves the named file or folder, followed by whatever the route's * matched.
func serveFile(files *statigz.Server, name, policy string) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request().Clone(c.Request().Context())
		request.URL.Path = name + c.Param("*")
		if !files.Found(request) {
			return echo.ErrNotFound
		}
		header := c.Response().Header()
		header.Set(echo.HeaderContentSecurityPolicy, policy)
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderCacheControl, "no-cache") // browsers ask by ETag, so an upgrade shows at once
		files.ServeHTTP(c.Response(), request)
		return nil
	}
}

func serveSpec(spec []byte) echo.HandlerFunc {
	return func(c echo.Context) error { return c.Blob(http.StatusOK, "application/yaml", spec) }
}

func redirectTo(address string) echo.HandlerFunc {
	return func(c echo.Context) error { return c.Redirect(http.StatusFound, address) }
}
