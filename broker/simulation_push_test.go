package broker_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
)

// TestSimulationOfPushes runs a push group against an endpoint that fails at random, through
// outages, crashes, pauses, seeks and changes of settings, and then heals it.
func TestSimulationOfPushes(t *testing.T) {
	seen := map[string]int{}
	for seed, end := uint64(0), time.Now().Add(*simulateFor/10); seed < 60 || time.Now().Before(end); seed++ {
		withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
			w := &pushWorld{rig: r, endpoint: e, seen: seen, random: rand.New(rand.NewPCG(seed, 0)), messages: map[string]*pushedMessage{}}
			e.respondWith(w.respond)
			w.configure(false)
			for range 150 {
				w.step()
			}
			w.heal()
			require.Empty(t, w.breaches, "seed %d", seed)
		})
	}
	for _, situation := range []string{"ack", "nack", "unavailable", "dead letter", "down", "crash", "seek"} {
		require.Positive(t, seen[situation], "the simulation never met this: %s", situation)
	}
}

const pushAttempts = 3

type pushedMessage struct {
	key, webhookID string
	acked          bool // since the latest seek
	nacks          int
}

// pushWorld is guarded by the endpoint's mutex.
type pushWorld struct {
	*rig
	endpoint *endpoint
	seen     map[string]int
	random   *rand.Rand
	breaches []string

	log          []*pushedMessage
	messages     map[string]*pushedMessage
	settings     api.PushSettings
	paused       bool
	outage, well bool
}

func (w *pushWorld) expect(ok bool, format string, args ...any) {
	if !ok {
		w.breaches = append(w.breaches, fmt.Sprintf(format, args...))
	}
}

func (w *pushWorld) locked(change func()) {
	w.endpoint.mutex.Lock()
	defer w.endpoint.mutex.Unlock()
	change()
}

func (w *pushWorld) respond(p pushed) response {
	m := w.messages[p.TxID]
	w.expect(!w.paused, "%s was pushed while the group was paused", p.ID)
	w.expect(p.call.URL == w.settings.URL && p.call.Header.Get("X-Key") == w.settings.Headers["X-Key"], "%s was pushed with old settings", p.ID)
	w.expect(m.webhookID == "" || m.webhookID == p.call.ID, "%s has a second webhook-id", p.ID)
	w.expect(p.Attempt <= m.nacks+1, "%s came as attempt %d after %d nacks", p.ID, p.Attempt, m.nacks)
	for _, earlier := range w.log[:p.Offset-1] {
		w.expect(m.key == "" || earlier.key != m.key || earlier.acked || earlier.nacks >= pushAttempts, "%s overtook a message of its key", p.ID)
	}
	m.webhookID = p.call.ID

	answer := response{status: 200, after: time.Duration(1+w.random.IntN(2000)) * time.Millisecond}
	switch luck := w.random.IntN(10); {
	case w.well || !w.outage && luck < 6:
		w.seen["ack"]++
		m.acked = true
	case w.outage || luck < 7:
		w.seen["unavailable"]++
		answer.status, answer.retryAfter = []int{0, 429, 502, 503, 504}[w.random.IntN(5)], []string{"", "", "3", "90"}[w.random.IntN(4)]
	default:
		w.seen["nack"]++
		m.nacks++
		if answer.status = 500; luck == 9 {
			answer.after = time.Hour
		}
	}
	return answer
}

// configure holds the endpoint still, so that it judges each call by the settings in force.
func (w *pushWorld) configure(paused bool) {
	w.wait(0)
	w.locked(func() {
		w.paused = paused
		w.settings = api.PushSettings{
			URL: fmt.Sprint(pushURL, w.random.IntN(2)), Concurrency: new(1 + w.random.IntN(4)),
			Headers: map[string]string{"X-Key": fmt.Sprint(w.random.IntN(2))},
		}
		must(w.PutGroup(billing, api.GroupSettings{MaxAttempts: new(pushAttempts), Paused: paused, Push: &w.settings}))
	})
}

func (w *pushWorld) step() {
	w.wait(0)
	var luck, size int
	w.locked(func() { luck, size = w.random.IntN(40), w.random.IntN(4) })
	switch {
	case luck < 16:
		id, m := fmt.Sprint("m", len(w.log)), &pushedMessage{key: []string{"", "a", "b", "c"}[size]}
		w.locked(func() { w.log, w.messages[id] = append(w.log, m), m })
		require.NoError(w.t, w.publish(order(id, func(half *api.Half) { half.OrderingKey = m.key })))
	case luck < 31:
		w.wait([]time.Duration{100 * time.Millisecond, time.Second, 5 * time.Second, time.Minute}[size])
		if must(w.Group(billing)).PushStatus.Down {
			w.locked(func() { w.seen["down"]++ })
		}
	case luck < 34:
		w.locked(func() { w.outage = size == 0 })
	case luck < 37:
		w.configure(size == 0)
	case luck < 39:
		if size > 1 {
			w.locked(func() { w.seen["crash"]++ })
			w.disk = w.disk.Reopen() // the old one takes no more writes
		}
		_ = w.Close()
		require.NoError(w.t, w.open())
	default:
		w.locked(func() {
			w.seen["seek"]++
			for _, m := range w.log {
				m.acked = false
			}
			must(w.Seek(billing, "earliest"))
		})
	}
}

func (w *pushWorld) heal() {
	w.locked(func() { w.well = true })
	w.configure(false)
	w.wait(time.Hour)
	group := must(w.Group(billing))
	w.expect(group.Lag == 0 && group.InFlight == 0 && group.Retrying == 0, "after healing, the group is %+v", group)
	for _, letter := range must(decode[api.DeadLetterList](w.DeadLetters(w.t.Context(), billing, broker.Page{Limit: api.MaxPageItems}))).Items {
		w.seen["dead letter"]++
		m := w.messages[letter.TxID]
		w.expect(m.nacks >= pushAttempts, "%s died after %d nacks", letter.ID, m.nacks)
		delete(w.messages, letter.TxID)
	}
	for id, m := range w.messages {
		w.expect(m.acked, "%s is neither acked nor dead", id)
	}
}
