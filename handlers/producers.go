package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
)

func (s *server) ListProducers(c echo.Context, params api.ListProducersParams) error {
	return answerPage(c, params.Limit, params.Cursor, s.broker.Producers)
}

func (s *server) GetProducer(c echo.Context, name string) error {
	producer, err := s.broker.Producer(name)
	return answer(c, producer, err)
}

func (s *server) PutProducer(c echo.Context, name string) error {
	sent, err := decodeSettings[api.ProducerSettings, api.Producer](s, c)
	if err != nil {
		return err
	}
	producer, err := s.broker.PutProducer(name, sent)
	return answer(c, producer, err)
}

func (s *server) DeleteProducer(c echo.Context, name string) error {
	return answerDone(c, s.broker.DeleteProducer(name))
}

func (s *server) RecheckProducer(c echo.Context, name string) error {
	rechecked, err := s.broker.RecheckProducer(name)
	return answer(c, rechecked, err)
}
