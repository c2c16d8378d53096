package handlers

import (
	"cmp"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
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
		return s.submit(c, broker.HalfOperation(&sent, publish))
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
	return s.submit(c, broker.ResolveOperation(&api.Resolve{TxID: id, Decision: sent.Decision, Reason: sent.Reason, Operator: sent.Operator}))
}

func (s *server) submit(c echo.Context, operation broker.Operation) error {
	if operation.Err != nil {
		return operation.Err
	}
	results, err := s.broker.Submit(operation)
	if err != nil {
		return err
	}
	if results[0].Problem != nil {
		return results[0].Problem
	}
	return sendJSON(c, results[0].Status, echo.MIMEApplicationJSON, results[0].Transaction)
}

func (s *server) Batch(c echo.Context) error {
	var results []api.Result
	err := s.withBody(c, true, func(body []byte) (err error) {
		results, err = s.runBatch(body)
		return err
	})
	for _, result := range results {
		if result.Problem != nil {
			s.Metrics.OnProblem(result.Status, result.Problem.Code)
		}
	}
	return answer(c, &api.BatchResults{Results: results}, err)
}

func (s *server) runBatch(body []byte) ([]api.Result, error) {
	var sent api.Batch
	if err := strictjson.Decode(body, &sent); err != nil {
		return nil, err
	}
	if len(sent.Operations) == 0 || len(sent.Operations) > api.MaxOperations {
		return nil, api.Invalidf("operations", "has %d operations: give from 1 to %d", len(sent.Operations), api.MaxOperations)
	}
	operations := make([]broker.Operation, len(sent.Operations))
	for i := range operations {
		operations[i] = broker.BatchOperation(&sent.Operations[i])
	}
	return s.broker.Submit(operations...)
}

func (s *server) GetTransaction(c echo.Context, id string) error {
	parcel, err := s.broker.Transaction(c.Request().Context(), id, "")
	return answerParcel(c, parcel, err)
}

func (s *server) ListTransactions(c echo.Context, params api.ListTransactionsParams) error {
	filter, badFilter := parseFilter(params)
	page, badPage := broker.ParsePage(params.Limit, params.Cursor)
	if err := cmp.Or(badFilter, badPage); err != nil {
		return err
	}
	list, err := s.broker.Search(filter, page)
	return answer(c, list, err)
}

func parseFilter(params api.ListTransactionsParams) (filter txn.Filter, err error) {
	filter.Overdue, filter.Conflict = params.Overdue, params.Conflict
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
	transaction, err := s.broker.Recheck(id, "")
	return answer(c, transaction, err)
}

func (s *server) Repair(c echo.Context, id string) error {
	transaction, err := s.broker.Repair(id)
	return answer(c, transaction, err)
}

func (s *server) DismissConflict(c echo.Context, id string) error {
	return answerDone(c, s.broker.DismissConflict(id))
}
