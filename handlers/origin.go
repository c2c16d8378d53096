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

// proxyHeaders are what reverse proxies and tunnels add. A gateway that forwards to another adds none.
var proxyHeaders = []string{
	"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Server",
	"X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip",
}

// guardHost keeps a gateway with no login to the programs on its own machine. Others
// may come through a proxy, or as a page that has pointed its own name at this machine.
func guardHost(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()
		for _, name := range proxyHeaders {
			if request.Header[name] != nil {
				return api.Problemf(api.CodeHostRefused, "the %s header shows that this request came through a proxy, and with no login every caller is an admin: give the gateway an --admin-token", name)
			}
		}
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
		AllowHeaders:  []string{echo.HeaderAuthorization, echo.HeaderContentType, api.TraceParent, api.TraceState},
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
