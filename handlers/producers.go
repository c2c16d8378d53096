package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
)

func (s *server) ListProducers(c echo.Context, params api.ListProducersParams) error {
	return answerPage(c, params.Limit, params.Cursor, func(page broker.Page) (api.ProducerList, error) {
		list, err := brokerOf(c).Producers(page)
		for i := range list.Items {
			list.Items[i].CheckURL = callOf(c).rights.ShowURL(list.Items[i].CheckURL)
		}
		return list, err
	})
}

func (s *server) GetProducer(c echo.Context, name string) error {
	producer, err := brokerOf(c).Producer(name)
	producer.CheckURL = callOf(c).rights.ShowURL(producer.CheckURL)
	return answer(c, producer, err)
}

func (s *server) PutProducer(c echo.Context, name string, params api.PutProducerParams) error {
	sent, err := decodeSettings[api.ProducerSettings, api.Producer](s, c)
	if err != nil {
		return err
	}
	put := brokerOf(c).PutProducer
	if params.DryRun {
		put = brokerOf(c).PreviewProducer
	}
	producer, err := put(name, sent)
	return answer(c, producer, err)
}

func (s *server) PatchProducer(c echo.Context, name string) error {
	patch, err := s.decodePatch(c)
	if err != nil {
		return err
	}
	producer, err := brokerOf(c).PatchProducer(name, func(current api.Producer) (api.ProducerSettings, error) {
		return patched[api.ProducerSettings, api.Producer](current, patch)
	})
	return answer(c, producer, err)
}

func (s *server) GetProducerSecret(c echo.Context, name string) error {
	secret, err := brokerOf(c).ProducerSecret(name)
	return answer(noStore(c), secret, err)
}

func (s *server) RotateProducerSecret(c echo.Context, name string) error {
	var sent api.Rotation
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	secret, err := brokerOf(c).RotateProducerSecret(name, sent)
	return answer(noStore(c), secret, err)
}

func (s *server) DeleteProducer(c echo.Context, name string) error {
	return answerDone(c, brokerOf(c).DeleteProducer(name))
}

func (s *server) TestProducer(c echo.Context, name string) error {
	result, err := brokerOf(c).TestProducer(name)
	return answer(c, result, err)
}

func (s *server) RecheckProducer(c echo.Context, name string) error {
	rechecked, err := brokerOf(c).RecheckProducer(name)
	return answer(c, rechecked, err)
}
