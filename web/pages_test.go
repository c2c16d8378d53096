package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func TestPagesNeedNoTokenAndCarryAStrictPolicy(t *testing.T) {
	g := gatewaytest.Start(t, "--admin-token", gatewaytest.RootToken)
	for path, kind := range map[string]string{
		"/": "text/html", "/console/": "text/html", "/console/base.css": "text/css", "/console/pages/overview.js": "javascript",
		"/halfway.js": "javascript", "/docs": "text/html", "/docs/": "text/html", "/docs/swagger-ui-bundle.js": "javascript",
	} {
		header := g.Do(http.MethodGet, path, nil).Expect(http.StatusOK).Header
		assert.Contains(t, header.Get("Content-Type"), kind, path)
		assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'", path)
		assert.NotContains(t, header.Get("Content-Security-Policy"), "unsafe", path)

		again := g.Request(http.MethodGet, path, nil)
		again.Header.Set("If-None-Match", header.Get("ETag"))
		g.Send(again).Expect(http.StatusNotModified)
	}
	for _, path := range []string{"/console/missing.js", "/console/pages", "/console/..%2Fweb.go", "/package.json"} {
		assert.Equal(t, http.StatusNotFound, g.Do(http.MethodGet, path, nil).Status, path)
	}
}
