// Package handlers turns HTTP requests into calls on the broker, and its answers
// and errors into responses.
package handlers

//go:generate go tool oapi-codegen -config server.cfg.yaml ../api/openapi.yaml

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/handlers/metrics"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/ws"
)

// Config is what the handlers serve.
type Config struct {
	Namespaces  Namespaces
	Sockets     *ws.Server
	Metrics     *metrics.Metrics
	Descriptors *capacity.Descriptors
	Version     string
	// AllowOrigins admits web pages from other origins.
	AllowOrigins []string
	// AdminToken is the root admin token. Without one there is no login.
	AdminToken string
	// PreviousAdminToken, if set, is as good as AdminToken.
	PreviousAdminToken string
	// Starting, if set, says what keeps the gateway from serving for the first time, or nothing.
	Starting func() string
	Log      *slog.Logger
}

// server implements the generated ServerInterface.
type server struct {
	Config
	login       access.Login
	bodies      *capacity.Bodies
	backups     *capacity.Backups
	wrongTokens *wrongTokens
}

// New returns the handler for every route.
func New(config Config) (http.Handler, error) {
	operations, err := readOperations(api.OpenAPI)
	if err != nil {
		return nil, err
	}
	s := &server{
		Config: config, login: access.NewLogin(config.AdminToken, config.PreviousAdminToken), bodies: capacity.NewBodies(),
		backups: capacity.NewBackups(), wrongTokens: newWrongTokens(config.Log),
	}
	router := echo.New()
	router.HTTPErrorHandler = s.answerError
	if !s.login.Required() {
		router.Pre(guardHost)
	}
	router.Pre(guardOrigin(config.AllowOrigins))
	middlewares := map[string][]echo.MiddlewareFunc{}
	for _, operation := range operations {
		middlewares[operation.ID] = []echo.MiddlewareFunc{s.timed(operation.ID), s.guard(operation), operation.checkQuery, s.audited(operation)}
	}
	RegisterHandlersWithOptions(router, s, RegisterHandlersOptions{OperationMiddlewares: middlewares})
	mountPages(router)
	return router, nil
}

func (s *server) timed(operation string) echo.MiddlewareFunc {
	durations := s.Metrics.Requests(operation)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			started := time.Now()
			err := next(c)
			durations.Observe(time.Since(started).Seconds())
			return err
		}
	}
}

func (s *server) GetMetrics(c echo.Context) error {
	s.Metrics.Handler(confinedTo(c)).ServeHTTP(c.Response(), c.Request())
	return nil
}

func (s *server) GetHealth(c echo.Context) error { return answer(c, api.Health{Status: "ok"}, nil) }

func (s *server) GetReadiness(c echo.Context) error {
	err := s.Namespaces.Ready()
	if err == nil {
		return s.GetHealth(c)
	}
	if s.Starting != nil && s.Starting() != "" {
		return errStarting(s.Starting())
	}
	return err
}

func (s *server) GetStats(c echo.Context) error {
	stats, err := brokerOf(c).Stats()
	stats.Version = s.Version
	return answer(c, stats, err)
}
