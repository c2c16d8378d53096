package handlers

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/broker/wire"
)

// resultBytes is about what one result takes as JSON.
const resultBytes = 256

func statusOf(result *broker.Result) int {
	switch {
	case result.Problem != nil:
		return result.Problem.Status
	case result.Created:
		return http.StatusCreated
	}
	return http.StatusOK
}

// answerResult answers a single half or decision.
func answerResult(c echo.Context, result *broker.Result) error {
	buffer := smallBuffers.Get().(*bytes.Buffer)
	defer recycle(smallBuffers, buffer)
	buffer.Grow(resultBytes)
	out := new(wire.Answers).Append(buffer.AvailableBuffer(), &result.Transaction)
	return send(c, statusOf(result), echo.MIMEApplicationJSON, append(out, '\n'))
}

// answerBatch answers with an api.BatchResults.
func (s *server) answerBatch(c echo.Context, run func(body []byte) ([]broker.Result, error)) error {
	var results []broker.Result
	if err := s.withBody(c, true, func(body []byte) (err error) {
		results, err = run(body)
		return err
	}); err != nil {
		return err
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer recycle(buffers, buffer)
	buffer.Grow((len(results) + 1) * resultBytes)
	out := append(buffer.AvailableBuffer(), `{"results":[`...)
	var answers wire.Answers
	for i := range results {
		if i > 0 {
			out = append(out, ',')
		}
		result := &results[i]
		out = strconv.AppendInt(append(out, `{"status":`...), int64(statusOf(result)), 10)
		if result.Problem == nil {
			out = append(answers.Append(append(out, `,"transaction":`...), &result.Transaction), '}')
			continue
		}
		s.Metrics.OnProblem(result.Problem.Status, result.Problem.Code)
		problem, err := json.Marshal(result.Problem, replaceInvalidUTF8)
		if err != nil {
			return err
		}
		out = append(append(append(out, `,"problem":`...), problem...), '}')
	}
	return send(c, http.StatusOK, echo.MIMEApplicationJSON, append(out, "]}\n"...))
}
