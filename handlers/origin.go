package handlers

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/halfway/halfway/api"
)

// guardHost protects a gateway with no login from a foreign page that has pointed
// its own name at this machine. With a login that gains the page nothing.
func guardHost(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()
		if !isLoopback((&url.URL{Host: request.Host}).Hostname()) {
			return api.Problemf(api.CodeHostRefused, "the Host header is %.100q: a gateway with no login answers only to localhost and loopback addresses, so use one or give it an --admin-token", request.Host)
		}
		return next(c)
	}
}

// guardOrigin lets in the gateway's own pages and the allowed ones. Others get a
// 403: CORS alone would hide the answer from them, but still run their request.
func guardOrigin(allowed []string) echo.MiddlewareFunc {
	return middleware.CORSWithConfig(middleware.CORSConfig{
		Skipper: func(c echo.Context) bool {
			origin := c.Request().Header.Get(echo.HeaderOrigin)
			return origin == "" || sameOrigin(origin, c.Request().Host)
		},
		AllowOriginFunc: func(origin string) (bool, error) {
			if !slices.ContainsFunc(allowed, func(page string) bool { return strings.EqualFold(page, origin) }) {
				return false, api.Problemf(api.CodeOriginRefused, "pages from %.100q may not call this gateway: admit them with --allow-origin", origin)
			}
			return true, nil
		},
		AllowHeaders:  []string{echo.HeaderAuthorization, echo.HeaderContentType},
		ExposeHeaders: []string{echo.HeaderRetryAfter},
		MaxAge:        600,
	})
}

// embeddedByPage reports a foreign page's image, script or frame, which sends no Origin.
func embeddedByPage(request *http.Request) bool {
	site := request.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") &&
		request.Header.Get(echo.HeaderOrigin) == "" && request.Header.Get("Sec-Fetch-Dest") != "document"
}

// sameOrigin also takes localhost for 127.0.0.1, on the same port.
func sameOrigin(origin, host string) bool {
	page, err := url.Parse(origin)
	gateway := &url.URL{Host: host}
	return err == nil && (strings.EqualFold(page.Host, host) ||
		page.Port() == gateway.Port() && isLoopback(page.Hostname()) && isLoopback(gateway.Hostname()))
}

// isLoopback reports whether a host name or address can only mean this machine.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Unmap().IsLoopback() || strings.EqualFold(host, "localhost")
}
