package cluster

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/handlers"
)

// Passing a request on costs more than serving it. So while a caller has several halves or
// decisions on their way to the owner, its further ones wait, and go together in one /batch.
// A lone request goes at once, as it is.
const (
	placesInLane = 2
	mostMerged   = 128
)

// laneKey is what merged requests have in common. Decisions go apart from
// halves, since an owner under pressure sheds batches of halves.
type laneKey struct {
	authorization, host string
	decisions           bool
}

// lane exists while any of its requests is on the way.
type lane struct {
	inFlight int
	// accepted means that the owner has taken the credential. Until then nothing
	// waits here, or a stranger could keep a connection by sending a body slowly.
	accepted bool
	waiting  []*mergedCall
}

// mergedCall is a request that waits for a batch. If it gets neither a result nor an error, it must go alone.
type mergedCall struct {
	operation []byte
	done      chan struct{}
	result    *mergedResult
	err       error
}

type mergedResult struct {
	Status      int            `json:"status"`
	Transaction jsontext.Value `json:"transaction"`
	Problem     *api.Problem   `json:"problem"`
}

// merger is a Forwarder that wraps another.
type merger struct {
	pass  handlers.Forwarder
	mutex sync.Mutex
	lanes map[laneKey]*lane
}

func (m *merger) forward(w http.ResponseWriter, r *http.Request) error {
	single, mergeable := singleCallOf(r)
	if !mergeable {
		return m.pass(w, r)
	}
	key := laneKey{r.Header.Get("Authorization"), r.Host, single.txID != ""}
	call := &mergedCall{}
	if m.isBusy(key) {
		call.operation, call.done = single.operation(r), make(chan struct{})
	}
	if !m.join(key, call) {
		return m.passAlone(key, w, r)
	}
	switch <-call.done; {
	case call.err != nil:
		return call.err
	case call.result == nil:
		return m.pass(w, r)
	case call.result.Problem != nil:
		return call.result.Problem
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(call.result.Status)
	_, _ = w.Write(append(call.result.Transaction, '\n')) // it fails only if the caller has gone
	return nil
}

func (l *lane) isBusy() bool { return l != nil && l.accepted && l.inFlight >= placesInLane }

func (m *merger) isBusy(key laneKey) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.lanes[key].isBusy()
}

// join reports whether the call waits for a batch. If not, it has taken a place in the lane.
func (m *merger) join(key laneKey, call *mergedCall) (waits bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	l := m.lanes[key]
	if call.operation != nil && l.isBusy() {
		l.waiting = append(l.waiting, call)
		return true
	}
	if l == nil {
		l = new(lane)
		m.lanes[key] = l
	}
	l.inFlight++
	return false
}

// passAlone hands its place on afterwards, without delaying its own answer.
func (m *merger) passAlone(key laneKey, w http.ResponseWriter, r *http.Request) error {
	accepted := false
	defer func() { // the proxy panics if an answer breaks off
		if calls := m.next(key, accepted); len(calls) > 0 {
			go func() {
				for len(calls) > 0 {
					calls = m.next(key, m.passBatch(key, calls))
				}
			}()
		}
	}()
	err := m.pass(w, r)
	accepted = err == nil
	return err
}

// next returns the calls for the next batch. If there are none, it gives up a place in the lane.
func (m *merger) next(key laneKey, accepted bool) (calls []*mergedCall) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	l := m.lanes[key]
	count := min(len(l.waiting), mostMerged)
	l.accepted, calls, l.waiting = accepted, l.waiting[:count:count], l.waiting[count:]
	if count == 0 {
		if l.inFlight--; l.inFlight == 0 {
			delete(m.lanes, key)
		}
	}
	return calls
}

// passBatch ends the wait of every call.
func (m *merger) passBatch(key laneKey, calls []*mergedCall) (accepted bool) {
	results, err := m.runBatch(key, calls)
	for i, call := range calls {
		if call.err = err; results != nil {
			call.result = &results[i]
		}
		close(call.done)
	}
	return err == nil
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
	request, err := http.NewRequest(http.MethodPost, "/batch", bytes.NewReader(append(body[:len(body)-1], "]}"...))) //nolint:noctx // it outlives any one caller, and ends with the peer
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

func (a *keptAnswer) Header() http.Header    { return a.header }
func (a *keptAnswer) WriteHeader(status int) { a.status = status }
