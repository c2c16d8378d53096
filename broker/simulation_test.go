package broker_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
)

var simulateFor = flag.Duration("simulate", 0, "run the simulation on new seeds for this long")

// TestSimulation drives the real broker beside a model of the promises. Every
// write to the store is held until the simulation syncs it, fails it or crashes,
// and the model takes in a request only once its batch is durable. So anything
// told too early differs from the model.
//
//	go test ./broker -run Simulation -simulate 1h -timeout 0
func TestSimulation(t *testing.T) {
	defaultFlag(t, "rapid.steps", "400")
	defaultFlag(t, "rapid.checks", "200")
	if *simulateFor == 0 {
		defaultFlag(t, "rapid.seed", "1")
	}
	seen := map[string]int{}
	for end, again := time.Now().Add(*simulateFor), true; again; again = time.Now().Before(end) {
		rapid.Check(t, func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) { simulate(t, seen) })
		})
	}
	t.Log(seen)
	for _, situation := range []string{
		"delivery", "redelivery", "late ack", "lapse", "dead letter", "redrive", "suspect", "delayed message",
		"check", "late answer", "conflict", "repair", "exhaustion", "removal", "expired transaction",
		"held message", "held by a parked half", "held through a crash", "held in one line and not another", "released by a rollback",
		"due behind a half", "repaired behind a half", "held message of a deleted topic", "cancel", "cancel before the commit", "held message cancelled", "snooze",
		"tail message", "gap", "lost request", "unanswered request kept",
		"unclaimed message kept", "change of tags", "standing acked", "standing skipped", "standing discarded", "operator too late", "overturn",
		"delayed message of a deleted topic", "redriven message older than the log, and a seek", "heartbeat past other keys",
		"unjudged dead letter", "judged again", "unjudged in a tail",
	} {
		require.Positive(t, seen[situation], "the simulation never met this: %s", situation)
	}
}

func defaultFlag(t *testing.T, name, value string) {
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	if !given {
		require.NoError(t, flag.Lookup(name).Value.Set(value))
	}
}

func simulate(t *rapid.T, seen map[string]int) {
	w := &world{
		t: t, seen: seen, began: time.Now(), disk: memstore.New(),
		retention: rapid.SampledFrom([]time.Duration{3 * time.Second, 20 * time.Second, 2 * time.Minute}).Draw(t, "retention"),
		lineLimit: rapid.SampledFrom([]int{1, 2, 1024}).Draw(t, "lineLimit"),
		topics:    map[string]*topic{}, txs: map[string]*tx{}, lines: map[lineName][]*message{},
	}
	w.open()
	defer w.shutDown()
	w.registerProducers(checkedProducer, strictProducer)
	// A step is a seed, so that it means something whichever steps shrinking removes.
	t.Repeat(map[string]func(*rapid.T){"step": func(t *rapid.T) {
		w.random = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "seed")))
		w.step()
	}})
	w.random = rand.New(rand.NewPCG(1, 1))
	w.heal()
	w.expectLogsInOrder()
	w.expectNoLeak()
}

// world is the broker, its surroundings and the model. Only the test's goroutine touches it.
type world struct {
	t         *rapid.T
	seen      map[string]int
	random    *rand.Rand
	began     time.Time
	retention time.Duration
	lineLimit int // a small one sends the messages of an ordering key to its overflow

	disk   *memstore.Store
	broker *broker.Broker
	writes chan chan fate // from the store, each time it is about to write
	events chan func()    // from other goroutines: what they heard, to be judged here
	held   chan fate      // set while a write is held
	flying []*request

	txs     map[string]*tx
	sent    []*tx
	delayed []*message
	lines   map[lineName][]*message
	turns   int
	freed   []lineName // lines whose first messages are committed, and join their logs at the end of the batch
	topics  map[string]*topic
	members []*member
	tails   []*tail
	calls   []*call
	leases  []*lease // every one handed out, however stale
}

type fate int

const (
	synced fate = iota
	failedBefore
	failedAfter
)

var errDisk = errors.New("the disk failed")

// request is one command on its way through the broker.
type request struct {
	name string
	// send returns the broker's answer. If nil, the request was made elsewhere and gets none.
	send func() error
	// apply changes the model, and returns the problem code to expect, if any.
	apply func() string
	// verify, if set, judges a successful answer just after apply.
	verify func()

	answer  chan error
	inBatch bool // the held one
	deletes bool
}

func (w *world) expect(ok bool, format string, args ...any) {
	if !ok {
		w.t.Helper()
		w.t.Fatalf(format, args...)
	}
}

func (w *world) log(format string, args ...any) {
	w.t.Logf("%v %s", time.Since(w.began), fmt.Sprintf(format, args...))
}

func (w *world) open() {
	w.writes, w.events, w.held = make(chan chan fate, 1), make(chan func(), 1<<12), nil
	var err error
	w.broker, err = broker.Open(w.disk, broker.Config{Retention: w.retention, Caller: callerFunc(w.caller(w.events))})
	w.expect(err == nil, "the broker does not open: %v", err)
	w.expect(w.broker.LimitLines(w.lineLimit) == nil, "the broker has stopped")
	synctest.Wait()

	writes, outcome := w.writes, synced
	w.disk.SetHook(func(stage memstore.Stage, _ []store.Write) error {
		failure := failedAfter
		if stage == memstore.Before {
			held := make(chan fate)
			writes <- held
			outcome, failure = <-held, failedBefore
		}
		if outcome == failure {
			return errDisk
		}
		return nil
	})
	w.passTimers()
	w.observe()
}

// shutDown ends the process at once, and leaves what was durable on w.disk.
func (w *world) shutDown() {
	synctest.Wait()
	w.disk = w.disk.Reopen()
	if w.noticeWrite(); w.held != nil {
		w.held <- failedBefore
		w.held = nil
	}
	w.stopMembers()
	_ = w.broker.Close()
	synctest.Wait()
}

func (w *world) noticeWrite() {
	select {
	case w.held = <-w.writes:
	default:
	}
}

// launch starts a request. While a write is held, nothing may come of it.
func (w *world) launch(r *request) {
	w.log("%s", r.name)
	r.answer = make(chan error, 1)
	if r.send != nil {
		go func() { r.answer <- r.send() }()
	}
	w.flying = append(w.flying, r)
	if w.held == nil {
		w.observe()
		return
	}
	synctest.Wait()
	w.expect(len(r.answer) == 0, "%s was answered while an earlier batch was not durable", r.name)
	w.expect(len(w.events) == 0, "a delivery or a check left while a batch was not durable")
}

// observe judges all that has happened since the broker was last at rest.
func (w *world) observe() {
	synctest.Wait()
	w.noticeWrite()
	w.land(func(r *request) bool { return w.held == nil || len(r.answer) > 0 })
	for _, r := range w.flying {
		r.inBatch = true
	}
	for len(w.events) > 0 {
		(<-w.events)()
	}
	if w.held == nil {
		w.expectNothingWithheld()
	}
}

// land gives the model the requests that are durable, and judges their answers.
func (w *world) land(durable func(*request) bool) {
	w.flying = slices.DeleteFunc(w.flying, func(r *request) bool {
		if !durable(r) {
			return false
		}
		want := r.apply()
		if r.send != nil {
			w.expect(len(r.answer) > 0, "%s is durable and has no answer", r.name)
			got := codeOf(<-r.answer)
			w.expect(got == want, "%s answered %q, not %q", r.name, got, want)
			if got == "" && r.verify != nil {
				r.verify()
			}
		}
		return true
	})
}

// sync lets the held write through. The next may then be held in its turn.
func (w *world) sync() {
	if w.held == nil {
		return
	}
	w.log("sync")
	w.held <- synced
	w.held = nil
	synctest.Wait()
	w.land(func(r *request) bool { return r.inBatch })
	w.passTimers()
	w.observe()
}

func (w *world) flush() {
	for w.held != nil {
		w.sync()
	}
}

// sleep lets time pass. With untilWrite it stops at the broker's first write, and holds it.
func (w *world) sleep(duration time.Duration, untilWrite bool) {
	w.flush()
	w.log("sleep %v", duration)
	for end := time.Now().Add(duration); time.Now().Before(end); w.flush() {
		select {
		case w.held = <-w.writes:
		case event := <-w.events:
			event()
		case <-time.After(time.Until(end)):
		}
		if w.observe(); untilWrite && w.held != nil {
			return
		}
	}
}

// crash stops the broker with requests in flight, by a failed write or by force.
func (w *world) crash() {
	outcome := pick(w, failedBefore, failedAfter, synced)
	if w.held != nil && outcome != synced {
		w.log("the write fails; it took effect: %v", outcome == failedAfter)
		w.held <- outcome
		w.held = nil
		<-w.broker.Stopped()
		w.expect(errors.Is(w.broker.Close(), errDisk), "Close does not report the failed write")
	} else {
		w.log("crash")
		outcome = failedBefore
	}
	w.shutDown()
	for _, r := range w.flying {
		if r.send != nil {
			w.expect(errors.Is(<-r.answer, writer.ErrStopped), "%s got an answer from a batch that failed", r.name)
		}
		if r.inBatch && outcome == failedAfter {
			w.seen["unanswered request kept"]++
			r.apply()
		} else {
			w.seen["lost request"]++
		}
	}
	if outcome == failedAfter {
		w.passTimers()
	}
	w.reopen()
}

// restart is a clean shutdown, which must cost no attempt.
func (w *world) restart() {
	w.flush()
	w.log("restart")
	w.disk.SetHook(nil)
	w.broker.Drain()
	w.stopMembers()
	w.shutDown()
	w.reopen()
}

func (w *world) reopen() {
	w.flying, w.calls, w.members = nil, nil, nil
	w.seen["held through a crash"] += w.countHeld()
	for _, g := range w.groups() {
		for _, d := range g.owed {
			d.lease = nil
		}
	}
	time.Sleep(time.Millisecond)
	w.open()
	w.audit(w.sent)
	w.resumeTails()
}

// heal ends the faults, answers every check, and expects all that is owed to arrive.
func (w *world) heal() {
	w.flush()
	w.registerProducers(api.DefaultProducer)
	for deadline := time.Now().Add(4 * time.Hour); !w.settled(); w.sleep(time.Second, false) {
		w.expect(time.Now().Before(deadline), "after healing, something is still undecided or undelivered")
		for len(w.calls) > 0 {
			w.answer(w.calls[0], pick(w, api.DecisionCommit, api.DecisionCommit, api.DecisionRollback))
			w.flush()
		}
		for _, g := range w.groups() {
			w.healGroup(g)
		}
	}
	for _, t := range w.tails {
		w.readTail(t, 1<<20)
	}
	w.audit(w.sent)
}

func (w *world) healGroup(g *group) {
	if g.paused || g.filter != "" && len(g.dead) > 0 { // until it draws a filter that can judge them
		w.putGroup(g.address, false)
	}
	if len(g.dead) > 0 {
		w.redriveAll(g.address)
	}
	if !slices.ContainsFunc(w.members, func(m *member) bool { return m.group == g && m.stop != nil }) {
		w.subscribe(g.address)
	}
	for w.flush(); len(g.leased()) > 0; w.flush() {
		w.settle(api.ConsumerFrame{Type: api.FrameAck}, g.leased())
	}
}

func (w *world) settled() bool {
	return len(w.delayed) == 0 && len(w.calls) == 0 &&
		!slices.ContainsFunc(w.sent, func(t *tx) bool { return t.state == undecided }) &&
		!slices.ContainsFunc(w.groups(), func(g *group) bool { return len(g.owed)+len(g.dead) > 0 })
}

// expectNoLeak lets retention pass, after which only settings and counters may be stored.
func (w *world) expectNoLeak() {
	for _, t := range w.sent {
		if t.conflict {
			w.dismiss(t)
		}
	}
	for _, name := range topicNames {
		w.putTopic(name, time.Second, 0)
	}
	w.sleep(w.retention+5*time.Second, false)
	left := leftovers(w.t, w.disk, len(topicNames), len(w.groups()))
	w.expect(len(left) == 0, "the store still holds %q", left)
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// recent favours the end of a list that is not empty.
func recent[T any](w *world, all []T) T {
	return pick(w, all[max(0, len(all)-pick(w, 2, 6, len(all))):]...)
}
