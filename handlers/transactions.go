package handlers

import (
	"cmp"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/broker/wire"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/txn"
)

func (s *server) CreateHalf(c echo.Context) error { return s.accept(c, false) }

func (s *server) Publish(c echo.Context) error { return s.accept(c, true) }

func (s *server) accept(c echo.Context, publish bool) error {
	return s.withBody(c, true, func(body []byte) error {
		var sent api.Half
		if err := strictjson.Decode(body, &sent); err != nil {
			return err
		}
		if publish {
			return s.submit(c, &api.Operation{Publish: &sent})
		}
		return s.submit(c, &api.Operation{Half: &sent})
	})
}

func (s *server) Decide(c echo.Context, id string) error {
	var sent api.Verdict
	if err := s.withBody(c, false, func(body []byte) error {
		word, bare := strictjson.Word(body)
		if !bare {
			return strictjson.Decode(body, &sent)
		}
		sent.Decision = api.Decision(word)
		return nil
	}); err != nil {
		return err
	}
	return s.submit(c, &api.Operation{Resolve: &api.Resolve{TxID: id, Decision: sent.Decision, Reason: sent.Reason, Operator: sent.Operator}})
}

func (s *server) submit(c echo.Context, sent *api.Operation) error {
	operation := callOf(c).operation(sent, api.TraceOfRequest(c.Request().Header))
	if operation.Err != nil {
		return operation.Err
	}
	results, err := callOf(c).submit(operation)
	if err != nil {
		return err
	}
	if results[0].Problem != nil {
		return results[0].Problem
	}
	s.auditDecision(callOf(c), sent)
	return answerResult(c, &results[0])
}

func (s *server) Batch(c echo.Context) error {
	return s.answerBatch(c, func(body []byte) ([]broker.Result, error) {
		return s.runBatch(callOf(c), body, api.TraceOfRequest(c.Request().Header))
	})
}

func (s *server) runBatch(c *call, body []byte, trace api.Trace) ([]broker.Result, error) {
	var sent api.Batch
	if err := strictjson.Decode(body, &sent); err != nil {
		return nil, err
	}
	if len(sent.Operations) == 0 || len(sent.Operations) > api.MaxOperations {
		return nil, api.Invalidf("operations", "has %d operations: give from 1 to %d", len(sent.Operations), api.MaxOperations)
	}
	operations := make([]broker.Operation, len(sent.Operations))
	for i := range operations {
		operations[i] = c.operation(&sent.Operations[i], trace)
	}
	results, err := c.submit(operations...)
	for i := range results {
		if results[i].Problem == nil {
			s.auditDecision(c, &sent.Operations[i])
		}
	}
	return results, err
}

func (s *server) GetTransaction(c echo.Context, id string) error {
	transaction, err := brokerOf(c).Transaction(readerContext(c), id, callOf(c).rights.Sees())
	if err != nil {
		return err
	}
	defer transaction.Release()
	encoded, err := wire.Transaction(transaction.Transaction)
	if err != nil {
		return err
	}
	return sendEncoded(c, encoded)
}

func (s *server) ListTransactions(c echo.Context, params api.ListTransactionsParams) error {
	filter, badFilter := parseFilter(params)
	page, badPage := broker.ParsePage(params.Limit, params.Cursor)
	if err := cmp.Or(badFilter, badPage); err != nil {
		return err
	}
	if owner := callOf(c).rights.Sees(); owner != "" {
		if filter.Owner, filter.Producer = owner, cmp.Or(filter.Producer, owner); filter.Producer != owner {
			return access.Forbiddenf("list another producer's transactions: leave producer out, and it lists those of %q", owner)
		}
	}
	list, err := brokerOf(c).Search(filter, page)
	return answer(c, list, err)
}

func parseFilter(params api.ListTransactionsParams) (filter txn.Filter, err error) {
	filter.Overdue, filter.Conflict = params.Overdue, params.Conflict
	filter.Delayed, filter.Held, filter.Holding = params.Delayed, params.Held, params.Holding
	if params.State != nil {
		if filter.State = api.State(strings.ToLower(string(*params.State))); !filter.State.Valid() {
			return filter, api.Invalidf("state", `is %.40q: give "pending", "parked", "committed" or "rolled_back"`, *params.State)
		}
	}
	var badProducer, badTopic error
	if params.Producer != nil {
		filter.Producer, badProducer = *params.Producer, api.CheckName("producer", *params.Producer)
	}
	if params.Topic != nil {
		filter.Topic, badTopic = *params.Topic, api.CheckName("topic", *params.Topic)
	}
	filter.Key, err = api.OptionalText("key", params.Key)
	return filter, cmp.Or(badProducer, badTopic, err)
}

func (s *server) RecheckTransaction(c echo.Context, id string) error {
	transaction, err := brokerOf(c).Recheck(id, callOf(c).rights.Decides())
	return answer(c, transaction, err)
}

func (s *server) CancelTransaction(c echo.Context, id string) error {
	var sent api.Cancel
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	rights := callOf(c).rights
	transaction, err := brokerOf(c).Cancel(id, rights.Decides(), txn.NewAction(rights.Name(), sent.Reason))
	return answer(c, transaction, err)
}

func (s *server) Repair(c echo.Context, id string) error {
	var sent api.Repair
	if err := s.decodeIfAny(c, &sent); err != nil {
		return err
	}
	transaction, err := brokerOf(c).Repair(id, sent.Overturn, txn.NewAction(callOf(c).rights.Name(), sent.Reason))
	return answer(c, transaction, err)
}

func (s *server) DismissConflict(c echo.Context, id string, params api.DismissConflictParams) error {
	dismissed, err := brokerOf(c).DismissConflict(id, txn.NewAction(callOf(c).rights.Name(), params.Reason))
	if err == nil && !dismissed && params.Strict {
		err = api.Problemf(api.CodeNoConflict, "transaction %q has no conflict: someone may have repaired or dismissed it", id)
	}
	return answerDone(c, err)
}
