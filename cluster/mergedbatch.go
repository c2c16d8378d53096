package cluster

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/handlers"
)

// batchTimeout ends a batch to an owner that holds its lease but never answers.
// A batch serves many callers, so it cannot end when one of them hangs up.
const batchTimeout = time.Minute

type mergedResult struct {
	Status      int            `json:"status"`
	Transaction jsontext.Value `json:"transaction"`
	Problem     jsontext.Value `json:"problem"`
}

// write answers as the owner would have. A problem is not returned as an error, or this
// gateway would count it a second time, and treat the connection as a stranger's.
func (result *mergedResult) write(w http.ResponseWriter) {
	body := result.Transaction
	if result.Problem != nil {
		body = result.Problem
		handlers.SetProblemHeaders(w.Header(), result.Status)
	} else {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(result.Status)
	_, _ = w.Write(append(body, '\n')) // it fails only if the caller has gone
}

// runBatch returns neither results nor an error if the owner refused the batch as a
// whole, for a misspelt field say. Nothing has been done then, so each call can go alone.
func (m *merger) runBatch(key laneKey, calls []*mergedCall) ([]mergedResult, error) {
	size := 0
	for _, call := range calls {
		size += len(call.operation) + 1
	}
	body := append(make([]byte, 0, size+32), `{"operations":[`...)
	for _, call := range calls {
		body = append(append(body, call.operation...), ',')
	}
	ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/batch", bytes.NewReader(append(body[:len(body)-1], "]}"...)))
	if err != nil {
		return nil, err
	}
	if request.Host = key.host; key.authorization != "" {
		request.Header.Set("Authorization", key.authorization)
	}
	answer := &keptAnswer{header: http.Header{}}
	if err := m.pass(answer, request); err != nil || answer.status/100 == 4 {
		return nil, err
	}
	var parsed struct {
		Results []mergedResult `json:"results"`
	}
	if problem := new(api.Problem); answer.status != http.StatusOK && json.Unmarshal(answer.Bytes(), problem) == nil && problem.Code != "" {
		return nil, problem
	}
	if json.Unmarshal(answer.Bytes(), &parsed) != nil || len(parsed.Results) != len(calls) {
		return nil, errMoving()
	}
	return parsed.Results, nil
}

// keptAnswer is an http.ResponseWriter that writes to memory.
type keptAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *keptAnswer) Header() http.Header { return a.header }

func (a *keptAnswer) WriteHeader(status int) { a.status = status }
