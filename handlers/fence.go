package handlers

import (
	"fmt"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/strictjson"
)

func (s *server) Reconcile(c echo.Context, name string) error {
	var sent api.ReconcileRequest
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	page, err := brokerOf(c).Reconcile(c.Request().Context(), name, sent)
	return answer(c, page, err)
}

func (s *server) DismissReconciliation(c echo.Context, name string) error {
	return answerDone(c, brokerOf(c).DismissReconciliation(name))
}

func (s *server) DetachFence(c echo.Context, name string) error {
	return answerDone(c, brokerOf(c).DetachFence(name))
}

func (s *server) TakeFenceWork(c echo.Context, name string) error {
	work, err := brokerOf(c).TakeFenceWork(c.Request().Context(), name)
	return answer(c, work, err)
}

func (s *server) ReportFenceWork(c echo.Context, name string) error {
	var sent api.FenceReport
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	return answerDone(c, brokerOf(c).ReportFenceWork(c.Request().Context(), name, sent))
}

func (s *server) RelayFenceRows(c echo.Context) error {
	return s.answerBatch(c, func(body []byte) ([]broker.Result, error) {
		var sent api.FenceRows
		if err := strictjson.Decode(body, &sent); err != nil {
			return nil, err
		}
		if len(sent.Rows) == 0 || len(sent.Rows) > api.MaxOperations {
			return nil, api.Invalidf("rows", "has %d rows: give from 1 to %d", len(sent.Rows), api.MaxOperations)
		}
		if at := slices.IndexFunc(sent.Rows, func(row api.FenceRow) bool { return row.TxID == "" || len(row.Half) == 0 }); at >= 0 {
			return nil, api.Invalidf(fmt.Sprintf("rows[%d]", at), "needs both a txId and a half")
		}
		judge := func(row *api.Operation) broker.Operation { return callOf(c).operation(row, api.Trace{}) }
		return callOf(c).submit(broker.RelayOperations(sent, judge)...)
	})
}

func (s *server) LookUpFenceRows(c echo.Context) error {
	var sent api.FenceLookup
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	if sent.TxIds == nil {
		return api.Invalidf("txIds", "is missing: give an array of ids")
	}
	for _, id := range sent.TxIds {
		if err := api.CheckTxID("txIds", id); err != nil {
			return err
		}
	}
	found, err := brokerOf(c).LookUp(sent.TxIds, callOf(c).rights.Sees())
	return answer(c, found, err)
}
