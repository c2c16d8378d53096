package broker_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

const pushURL = "http://shop.test/push"

// pushed is one call that an endpoint got.
type pushed struct {
	api.Delivery
	call webhook.Call
	at   time.Time
}

// response is what an endpoint does with a call. With no status it refuses the connection.
type response struct {
	status     int
	after      time.Duration
	retryAfter string
	body       string
}

// endpoint stands in for every push URL.
type endpoint struct {
	mutex        sync.Mutex
	respond      func(pushed) response
	calls        []pushed
	out, mostOut int
}

func withEndpoint(t *testing.T, config broker.Config, test func(t *testing.T, r *rig, e *endpoint)) {
	e := new(endpoint)
	e.always(response{status: 204})
	config.Push = e.serve
	withRig(t, config, func(t *testing.T, r *rig) { test(t, r, e) })
}

func (e *endpoint) serve(ctx context.Context, call webhook.Call) (webhook.Reply, error) {
	got := pushed{call: call, at: time.Now()}
	if err := json.Unmarshal(call.Body, &got.Delivery); err != nil {
		panic(err)
	}
	e.mutex.Lock()
	e.calls = append(e.calls, got)
	e.out++
	e.mostOut = max(e.mostOut, e.out)
	answer := e.respond(got)
	e.mutex.Unlock()
	defer func() {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.out--
	}()
	select {
	case <-ctx.Done():
		return webhook.Reply{Connected: true}, ctx.Err()
	case <-time.After(call.Timeout):
		return webhook.Reply{Connected: true, TimedOut: true}, errors.New("timeout")
	case <-time.After(cmp.Or(answer.after, time.Millisecond)):
	}
	if answer.status == 0 {
		return webhook.Reply{}, errors.New("connection refused")
	}
	return webhook.Reply{Connected: true, Status: answer.status, Header: http.Header{"Retry-After": {answer.retryAfter}}, Body: []byte(answer.body)}, nil
}

func (e *endpoint) respondWith(respond func(pushed) response) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.respond = respond
}

func (e *endpoint) always(answer response) { e.respondWith(func(pushed) response { return answer }) }

// take returns the calls since it was last called, and the most that were out at once.
func (e *endpoint) take() (calls []pushed, mostOut int) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	calls, mostOut, e.calls, e.mostOut = e.calls, e.mostOut, nil, e.out
	return calls, mostOut
}

// story lists the calls since the last take, as "txId attempt at time".
func (e *endpoint) story(r *rig) (lines []string) {
	calls, _ := e.take()
	for _, call := range calls {
		lines = append(lines, fmt.Sprint(call.TxID, " ", call.Attempt, " at ", call.at.Sub(r.began).Round(100*time.Millisecond)))
	}
	return lines
}

func pushTo(url string, changes ...func(*api.GroupSettings)) api.GroupSettings {
	settings := api.GroupSettings{Push: &api.PushSettings{URL: url}}
	for _, change := range changes {
		change(&settings)
	}
	return settings
}

// oneAttempt makes a dead letter of any message that spends an attempt.
func oneAttempt(s *api.GroupSettings) { s.MaxAttempts = new(1) }

func oneLine(half *api.Half) { half.OrderingKey = "k" }

func (r *rig) owedAndDead() [2]int64 {
	group := must(r.Group(billing))
	return [2]int64{group.Lag, group.Dead}
}

func TestAPushIsRetriedInOrderAndThenDies(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		e.respondWith(func(p pushed) response {
			switch {
			case p.TxID == "b":
				return response{status: 200}
			case p.Attempt == 2:
				return response{status: 400, retryAfter: "100"}
			case p.Attempt == 3:
				return response{status: 200, after: time.Hour}
			}
			return response{status: 401, body: "token s3cr3t is unknown"}
		})
		require.NoError(t, errors.Join(r.publish(order("a", oneLine)), r.publish(order("b", oneLine))))
		must(r.PutGroup(billing, pushTo(pushURL, func(s *api.GroupSettings) {
			s.MaxAttempts, s.AckTimeout, s.Push.Headers = new(4), new("1s"), map[string]string{"authorization": "Bearer s3cr3t\n"}
		})))
		r.wait(time.Hour)
		calls := slices.Clone(e.calls)
		assert.Equal(t, []string{"a 1 at 0s", "a 2 at 1s", "a 3 at 1m41s", "a 4 at 2m6s", "b 1 at 2m6s"}, e.story(r))
		assert.Equal(t, calls[0].call.ID, calls[3].call.ID)
		assert.NotEqual(t, calls[0].call.ID, calls[4].call.ID)
		assert.Equal(t, "Bearer s3cr3t", calls[0].call.Header.Get("Authorization"))

		letters := must(decode[api.DeadLetterList](r.DeadLetters(t.Context(), billing, broker.Page{Limit: 10}))).Items
		require.Len(t, letters, 1)
		assert.Equal(t, "status 401; the body begins: token (hidden) is unknown", letters[0].Reason)
		recent := must(r.Group(billing)).PushStatus.RecentCalls
		assert.Equal(t, []any{5, "b:0", api.PushResultAcked, "timeout"}, []any{len(recent), recent[0].ID, recent[0].Result, recent[2].Error})
	})
}

func TestAnOutageIsTriedOneAtATimeAndSpendsNothing(t *testing.T) {
	for _, status := range []int{0, 429, 502, 503, 504} {
		withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
			e.always(response{status: status})
			r.publishMany(1, "")
			must(r.PutGroup(billing, pushTo(pushURL, oneAttempt)))
			r.wait(100 * time.Millisecond)
			e.take()
			r.wait(24 * time.Hour)
			calls, mostOut := e.take()
			assert.Equal(t, 1, mostOut)
			assert.InDelta(t, 24*60, len(calls), 10, "a call a minute")
			assert.True(t, must(r.Group(billing)).PushStatus.Down)
			assert.Equal(t, [2]int64{100, 0}, r.owedAndDead())

			e.always(response{status: 200})
			r.wait(time.Minute + time.Second)
			calls, mostOut = e.take()
			assert.Equal(t, []int{100, 16}, []int{len(calls), mostOut})
			assert.False(t, must(r.Group(billing)).PushStatus.Down)
			assert.Equal(t, [2]int64{0, 0}, r.owedAndDead())
		})
	}
}

func TestRetryAfterHoldsTheGroupForUpToAMinuteAndTheMessageInFull(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		answers := []response{{status: 429, retryAfter: "30"}, {status: 503, retryAfter: r.began.Add(10 * time.Minute).UTC().Format(http.TimeFormat)}, {status: 200}, {status: 200}}
		e.respondWith(func(pushed) (answer response) {
			answer, answers = answers[0], answers[1:]
			return answer
		})
		require.NoError(t, errors.Join(r.publish(order("a")), r.publish(order("b"))))
		must(r.PutGroup(billing, pushTo(pushURL, func(s *api.GroupSettings) { s.Push.Concurrency = new(1) })))
		r.wait(time.Hour)
		assert.Equal(t, []string{"a 1 at 0s", "b 1 at 30s", "a 1 at 1m30s", "b 1 at 10m0s"}, e.story(r))
	})
}

func TestMessagesThatAlwaysGet503StallNoOtherAndNeverDie(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		e.respondWith(func(p pushed) response {
			if strings.HasPrefix(p.TxID, "poison") {
				return response{status: 503}
			}
			return response{status: 200}
		})
		r.submitMany(20, func(i int) broker.Operation { return broker.HalfOperation(order(fmt.Sprint("poison", i)), true) })
		r.publishMany(1, "")
		must(r.PutGroup(billing, pushTo(pushURL, oneAttempt)))
		r.wait(time.Minute)
		assert.Equal(t, [2]int64{20, 0}, r.owedAndDead())

		// They pass for an outage at first. Once they are known, new messages do not wait at all.
		for i, wait := range []time.Duration{time.Minute, time.Minute, time.Minute, time.Second, time.Second} {
			r.wait(time.Hour)
			require.NoError(t, r.publish(order(fmt.Sprint("sound", i))))
			r.wait(wait)
			assert.Equal(t, [2]int64{20, 0}, r.owedAndDead())
		}
		assert.False(t, must(r.Group(billing)).PushStatus.Down)
		e.always(response{status: 200})
		r.wait(time.Minute + time.Second)
		assert.Equal(t, [2]int64{0, 0}, r.owedAndDead())
	})
}

func TestChangesWhilePushesAreOut(t *testing.T) {
	put := func(settings api.GroupSettings) func(*rig) {
		return func(r *rig) { must(r.PutGroup(billing, settings)) }
	}
	for name, story := range map[string]struct {
		change      func(*rig)
		status      int // of the calls that are out
		later, owed int
	}{
		"a new URL gets what the old one failed":  {put(pushTo(pushURL+"/new", oneAttempt)), 500, 100, 0},
		"the old URL's acks count":                {put(pushTo(pushURL+"/new", oneAttempt)), 200, 84, 0},
		"an old credential spends no attempt":     {put(pushTo(pushURL, oneAttempt, func(s *api.GroupSettings) { s.Push.Headers = map[string]string{"X-Key": "new"} })), 401, 100, 0},
		"a pause lets them finish":                {put(pushTo(pushURL, func(s *api.GroupSettings) { s.Paused = true })), 200, 0, 84},
		"with no push they are left to consumers": {put(api.GroupSettings{MaxAttempts: new(1)}), 500, 0, 100},
		"a seek owes them again":                  {func(r *rig) { must(r.Seek(billing, "earliest")) }, 200, 100, 0},
		"a group made anew owes them again": {func(r *rig) {
			require.NoError(r.t, r.DeleteGroup(billing))
			must(r.PutGroup(billing, api.GroupSettings{}))
		}, 200, 0, 100},
		"a restart spends no attempt": {func(r *rig) { require.NoError(r.t, r.reopen()) }, 500, 100, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
				e.always(response{status: story.status, after: 10 * time.Second})
				r.publishMany(1, "")
				must(r.PutGroup(billing, pushTo(pushURL, oneAttempt)))
				r.wait(time.Second)
				e.take()
				e.always(response{status: 200})
				story.change(r)
				r.wait(time.Minute)
				calls, mostOut := e.take()
				assert.Len(t, calls, story.later)
				assert.Equal(t, [2]int64{int64(story.owed), 0}, r.owedAndDead())
				assert.Zero(t, must(r.Group(billing)).InFlight)
				if !strings.Contains(name, "URL") {
					assert.Equal(t, 16, mostOut)
				}
			})
		})
	}
}

func TestAShutdownLetsQuickPushesFinish(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		e.always(response{status: 200, after: 500 * time.Millisecond})
		r.publishMany(1, "")
		must(r.PutGroup(billing, pushTo(pushURL)))
		r.wait(100 * time.Millisecond)
		r.Drain()
		require.NoError(t, r.reopen())
		r.wait(time.Minute)
		assert.Len(t, e.story(r), 100, "none went twice")
	})
}

func TestAPushGroupHasNoOtherMembers(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		require.NoError(t, r.publish(order("a")))
		stream := must(r.Subscribe(billing, 1))
		held, _ := r.read(stream)
		require.Len(t, held, 1)
		must(r.PutGroup(billing, pushTo(pushURL, oneAttempt)))
		_, problems := r.read(stream)
		assert.Equal(t, []string{api.CodePushGroup}, problems)
		stream.Close()
		_, err := r.pull(1)
		assert.Equal(t, api.CodePushGroup, r.Problem(err).Code)
		r.wait(time.Second)
		assert.Equal(t, []string{"a 1 at 0s"}, e.story(r))
	})
}

func TestAPushCarriesItsMessagesTraceAndTakesOnlyWhatTheFilterDoes(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
		must(r.PutGroup(billing, pushTo(pushURL, func(s *api.GroupSettings) { s.Filter = "key != 'other'" })))
		for _, half := range []*api.Half{
			{Key: `,"body`, Headers: api.Headers{"a": "b", "body": "c", "Traceparent": trace, "tracestate": "v=1"}, Body: textOf(1)},
			{Key: "other", Body: textOf(1)},
			{Key: "k", Headers: api.Headers{"traceparent": "two\nlines"}, Body: textOf(1)},
			{Key: "k", Body: json.RawMessage(`{"a":1,"headers":{"traceparent":"` + trace + `"}}`)},
		} {
			half.Topic = billing.Topic
			require.NoError(t, r.publish(half))
			r.wait(time.Second)
		}
		var headers []http.Header
		for _, call := range e.calls {
			headers = append(headers, call.call.Header)
		}
		assert.Equal(t, []http.Header{{"Traceparent": {trace}, "Tracestate": {"v=1"}}, {}, {}}, headers)
	})
}

func TestAThousandHangingPushGroupsHoldUpNoOtherAndNoCheck(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		e.respondWith(func(p pushed) response {
			if p.call.URL == pushURL {
				return response{status: 200, after: 10 * time.Millisecond}
			}
			return response{status: 200, after: time.Hour}
		})
		r.publishMany(1, "")
		for i := range 1000 {
			must(r.PutGroup(queue.Address{Topic: billing.Topic, Group: fmt.Sprint(i)}, pushTo(fmt.Sprintf("http://slow%d.test", i%10))))
		}
		r.wait(time.Second)
		calls, mostOut := e.take()
		groups := map[string]bool{}
		for _, call := range calls {
			if call.Offset == 1 {
				groups[call.call.ID] = true
			}
		}
		assert.Len(t, groups, 1000, "each group has a call, under an id of its own")
		assert.LessOrEqual(t, mostOut, 4096)

		r.respondWith(func(txn.Check) api.Decision { return api.DecisionRollback })
		must(r.PutProducer("shop", api.ProducerSettings{CheckURL: checkURL, CheckAfter: new("1ms")}))
		require.NoError(t, r.half(order("undecided", from("shop"))))
		must(r.PutGroup(billing, pushTo(pushURL)))
		assert.Len(t, r.wait(time.Second+time.Millisecond), 1)
		assert.Equal(t, [2]int64{0, 0}, r.owedAndDead())
	})
}

func TestLargePushesShareABudgetOfMemory(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		e.always(response{status: 200, after: time.Second})
		require.NoError(t, r.publish(&api.Half{Topic: billing.Topic, Body: textOf(1 << 20)}))
		for i := range 40 {
			must(r.PutGroup(queue.Address{Topic: billing.Topic, Group: fmt.Sprint(i)}, pushTo(pushURL)))
		}
		r.wait(time.Minute)
		calls, mostOut := e.take()
		assert.Equal(t, []int{40, 15}, []int{len(calls), mostOut}, "one host gets half of 32 MiB")
	})
}
