package cluster

import (
	"net/http"
	"sync"
	"time"

	"github.com/halfway/halfway/handlers"
)

// Passing a request on costs more than serving it. So while a caller has a half or a
// decision on its way to the owner, its further ones wait, and go together in one /batch.
// A lone request goes at once, as it is.
const (
	// With more places the batches are smaller, and each costs the owner a commit in its database.
	placesInLane = 1
	mostMerged   = 128
	// A request can keep its place for long, as when its body stalls. After
	// longestWait the lane gets another place, so that the rest are not held up.
	longestWait = 50 * time.Millisecond
)

// laneKey is what merged requests have in common. If an owner under pressure sheds
// a batch for its halves, the decisions in it go again alone, and are not shed.
type laneKey struct{ authorization, host string }

// lane exists while any of its requests is on the way.
type lane struct {
	inFlight int
	// accepted means that the owner has taken the credential. Until then nothing
	// waits here, or a stranger could keep a connection by sending a body slowly.
	accepted bool
	waiting  []*mergedCall
	overdue  *time.Timer // runs while calls wait; nil until the first one does
}

// mergedCall is a request that waits for a batch. If it gets neither a result nor an error, it must go alone.
type mergedCall struct {
	operation []byte
	done      chan struct{}
	result    *mergedResult
	err       error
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
	key := laneKey{r.Header.Get("Authorization"), r.Host}
	call := &mergedCall{}
	if m.isBusy(key) {
		call.operation, call.done = single.operation(r), make(chan struct{})
	}
	if !m.join(key, call) {
		return m.passAlone(key, w, r)
	}
	select {
	case <-call.done:
	case <-r.Context().Done():
		return errMoving()
	}
	switch {
	case call.err != nil:
		return call.err
	case call.result == nil:
		return m.pass(w, r)
	}
	call.result.write(w)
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
		if l.overdue == nil {
			l.overdue = time.AfterFunc(longestWait, func() { m.addPlace(key, l) })
		} else if len(l.waiting) == 0 {
			l.overdue.Reset(longestWait)
		}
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
			go m.passBatches(key, calls)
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
	if l.accepted, calls = accepted, l.takeWaiting(); len(calls) == 0 {
		if l.inFlight--; l.inFlight == 0 {
			delete(m.lanes, key)
		}
	}
	return calls
}

// takeWaiting removes one batch of calls. The caller holds the mutex.
func (l *lane) takeWaiting() (calls []*mergedCall) {
	count := min(len(l.waiting), mostMerged)
	calls, l.waiting = l.waiting[:count:count], l.waiting[count:]
	if len(l.waiting) > 0 {
		l.overdue.Reset(longestWait)
	} else if count > 0 {
		l.overdue.Stop()
	}
	return calls
}

// addPlace sends the calls that have waited too long.
func (m *merger) addPlace(key laneKey, l *lane) {
	m.mutex.Lock()
	calls := l.takeWaiting()
	if len(calls) > 0 {
		l.inFlight++
	}
	m.mutex.Unlock()
	m.passBatches(key, calls)
}

// passBatches keeps a place in the lane until no call waits.
func (m *merger) passBatches(key laneKey, calls []*mergedCall) {
	for len(calls) > 0 {
		calls = m.next(key, m.passBatch(key, calls))
	}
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
