package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
)

func (s *server) GetMe(c echo.Context) error {
	return answer(noStore(c), callOf(c).rights.Describe(callOf(c).namespace), nil)
}

func (s *server) ListTokens(c echo.Context, params api.ListTokensParams) error {
	return answerPage(c, params.Limit, params.Cursor, brokerOf(c).Tokens)
}

func (s *server) CreateToken(c echo.Context) error {
	sent, err := decode[api.Grant](s, c)
	if err != nil {
		return err
	}
	token, err := brokerOf(c).CreateToken(callOf(c).namespace, sent)
	return answerSecret(c, token, err)
}

func (s *server) DeleteToken(c echo.Context, id string) error {
	return answerDone(c, brokerOf(c).DeleteToken(id))
}

func (s *server) CreateTicket(c echo.Context) error {
	sent, err := decode[api.TicketRequest](s, c)
	if err != nil {
		return err
	}
	call := callOf(c)
	ticket, err := call.broker.CreateTicket(&s.login, call.namespace, call.rights, sent)
	return answerSecret(c, ticket, err)
}

// answerSecret sends a 201 that no cache may keep, unless there is an error.
func answerSecret(c echo.Context, value any, err error) error {
	if err != nil {
		return err
	}
	return sendJSON(noStore(c), http.StatusCreated, echo.MIMEApplicationJSON, value)
}

func noStore(c echo.Context) echo.Context {
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return c
}
