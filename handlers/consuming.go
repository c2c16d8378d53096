package handlers

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/broker/wire"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/queue"
)

func (s *server) Subscribe(c echo.Context, params api.SubscribeParams) error {
	call := callOf(c)
	params, err := call.rights.Stream(params)
	if err != nil {
		return err
	}
	return s.Sockets.Serve(c.Response(), c.Request(), call.broker, call.rights, call.caller(), params, func() (func(), error) {
		caller := call.caller()
		caller.Name += call.rights.TicketKey() // one token issues the tickets of all of a page's visitors
		return s.Descriptors.AdmitLongLived(caller, params.Group == nil)
	})
}

func (s *server) Pull(c echo.Context, topic, group string) error {
	var sent api.Pull
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	most, err := api.CheckCount("max", sent.Max, api.DefaultWindow, api.MaxWindow)
	wait := api.DefaultWait
	if sent.Wait != nil && err == nil {
		wait, err = api.ParseWait("wait", *sent.Wait)
	}
	if err != nil {
		return err
	}
	if wait > api.MaxWait {
		return api.Invalidf("wait", "is %s: the limit is %s, so pull again when a wait runs out", *sent.Wait, api.FormatDuration(api.MaxWait))
	}
	release, err := s.Descriptors.AdmitLongLived(callOf(c).caller(), false)
	if err != nil {
		return err
	}
	defer release()
	rights := callOf(c).rights
	ctx, unbind := rights.Bound(readerContext(c))
	defer unbind()
	delivery, err := brokerOf(c).Pull(ctx, address(topic, group), most, wait)
	if err != nil {
		return cmp.Or(rights.Err(), err)
	}
	defer delivery.Release()
	return sendEncoded(c, wire.Pulled(delivery.Messages, delivery.Receipts, delivery.AckTimeout))
}

func (s *server) Ack(c echo.Context, topic, group string) error {
	sent, err := decode[api.Receipts](s, c)
	return s.settle(c, address(topic, group), api.ConsumerFrame{Type: api.FrameAck, Receipts: sent.Receipts}, err)
}

func (s *server) Extend(c echo.Context, topic, group string) error {
	sent, err := decode[api.Receipts](s, c)
	return s.settle(c, address(topic, group), api.ConsumerFrame{Type: api.FrameExtend, Receipts: sent.Receipts}, err)
}

func (s *server) Nack(c echo.Context, topic, group string) error {
	sent, err := decode[api.Nack](s, c)
	frame := api.ConsumerFrame{Type: api.FrameNack, Receipts: sent.Receipts, Delay: sent.Delay, Reason: sent.Reason, Dead: sent.Dead, Snooze: sent.Snooze}
	return s.settle(c, address(topic, group), frame, err)
}

func (s *server) settle(c echo.Context, group queue.Address, frame api.ConsumerFrame, undecodable error) error {
	if err := cmp.Or(group.Check(), undecodable); err != nil {
		return err
	}
	settlement, err := queue.ParseSettlement(group, frame)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	brokerOf(c).Settle(settlement, func(err error) { done <- err })
	return answerDone(c, <-done)
}

func (s *server) Browse(c echo.Context, topic string, params api.BrowseParams) error {
	from, badFrom := queue.ParsePosition(params.From, queue.Earliest)
	page, badPage := broker.ParsePage(params.Limit, params.Cursor)
	by, badFilter := filter.Parse(params.Filter)
	if err := cmp.Or(badFrom, badPage, badFilter); err != nil {
		return err
	}
	delivery, err := brokerOf(c).Browse(readerContext(c), topic, from, by, page)
	return answerMessages(c, delivery, err)
}
