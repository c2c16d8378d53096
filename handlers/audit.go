package handlers

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
)

// audited logs who used a route that only admins may use. An admin's reads count too,
// since those are of secrets. Bodies may hold secrets, and are left out.
func (s *server) audited(o *operation) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		byRoot := o.Access[0] == ruleRoot
		if !slices.Equal(o.Access, []string{"admin"}) && !byRoot {
			return next
		}
		return func(c echo.Context) error {
			err := next(c)
			dryRun, _ := strconv.ParseBool(c.QueryParam("dryRun"))
			harmless := dryRun || byRoot && c.Request().Method == http.MethodGet
			if err == nil && c.Response().Status < http.StatusBadRequest && !harmless {
				s.audit(callOf(c), o.ID, c.Request().URL.Path)
			}
			return err
		}
	}
}

// auditDecision logs an operation that succeeded, if it is an operator's decision.
func (s *server) auditDecision(c *call, sent *api.Operation) {
	if sent.Resolve != nil && sent.Resolve.Operator {
		s.audit(c, "decide", "/tx/"+sent.Resolve.TxID)
	}
}

func (s *server) audit(c *call, operation, path string) {
	s.Log.Info("admin action", "operation", operation, "path", path,
		"namespace", c.namespace, "actor", c.rights.Name(), "tokenId", c.rights.TokenID())
}
