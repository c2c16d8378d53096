package handlers

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
)

// guardOrigin keeps foreign web pages away. A page can send to the gateway
// directly, which shows in Origin, or by pointing its own name at the gateway,
// which shows in Host. With a login the second gains it nothing, so any Host will do.
func guardOrigin(allowed []string, login bool) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			request := c.Request()
			if !login && !isLoopback((&url.URL{Host: request.Host}).Hostname()) {
				return api.Problemf(api.CodeHostRefused, "the Host header is %.100q: a gateway with no login answers only to localhost and loopback addresses, so use one or give it an --admin-token", request.Host)
			}
			origin := request.Header.Get(echo.HeaderOrigin)
			if origin == "" || sameOrigin(origin, request.Host) {
				return next(c)
			}
			if !slices.ContainsFunc(allowed, func(page string) bool { return strings.EqualFold(page, origin) }) {
				return api.Problemf(api.CodeOriginRefused, "pages from %.100q may not call this gateway: admit them with --allow-origin", origin)
			}
			header := c.Response().Header()
			header.Set(echo.HeaderAccessControlAllowOrigin, origin)
			header.Set(echo.HeaderAccessControlExposeHeaders, echo.HeaderRetryAfter)
			header.Add(echo.HeaderVary, echo.HeaderOrigin)
			if request.Method != http.MethodOptions {
				return next(c)
			}
			header.Set(echo.HeaderAccessControlAllowMethods, "GET, PUT, POST, DELETE")
			header.Set(echo.HeaderAccessControlAllowHeaders, "Authorization, Content-Type")
			header.Set(echo.HeaderAccessControlMaxAge, "600")
			return c.NoContent(http.StatusNoContent)
		}
	}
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
