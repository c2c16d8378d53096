package broker_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/txn"
)

// nthKey is the key of one of the stored records of a kind.
func (r *rig) nthKey(kind string, n int) string {
	return must(r.disk.Scan(kind, store.PrefixEnd(kind), n+1))[n].Key
}

func (r *rig) expectCorrupt(err error) {
	r.t.Helper()
	require.Error(r.t, err)
	require.Equal(r.t, api.CodeCorruptData, r.Problem(err).Code)
}

// withDamage commits a, b and c, then loses or garbles b's record of a kind.
func withDamage(t *testing.T, kind string, test func(t *testing.T, r *rig)) {
	damages := map[string][]byte{"missing": nil, "garbled": {0xff}}
	if kind == record.Body {
		delete(damages, "garbled") // bodies are not parsed: the store's checksum guards them
	}
	for name, value := range damages {
		t.Run(name, func(t *testing.T) {
			withRig(t, broker.Config{Retention: time.Minute}, func(t *testing.T, r *rig) {
				for _, id := range []string{"a", "b", "c"} {
					require.NoError(t, r.publish(order(id)))
				}
				require.NoError(t, r.reopen(store.Write{Key: r.nthKey(kind, 1), Value: value}))
				test(t, r)
			})
		})
	}
}

func (r *rig) expectRetentionGoesOn() {
	r.wait(2 * time.Minute)
	require.Zero(r.t, must(r.Topic(billing.Topic)).Bytes)
	require.Equal(r.t, api.CodeTxNotFound, codeOf(errorOf(describe(r.Broker, "c"))))
}

func TestALostBodyStopsNoOtherMessage(t *testing.T) {
	withDamage(t, record.Body, func(t *testing.T, r *rig) {
		r.expectCorrupt(errorOf(describe(r.Broker, "b")))
		deliveries, problems := r.read(must(r.Subscribe(billing, 10)))
		require.Equal(t, []string{"a:0", "c:0"}, idsOf(deliveries))
		require.Equal(t, []string{api.CodeCorruptData}, problems)

		deliveries, problems = r.read(must(r.Tail(billing.Topic, broker.TailOptions{From: queue.Earliest})))
		require.Equal(t, []string{"a:0"}, idsOf(deliveries), "a tail never skips in silence")
		require.Equal(t, []string{api.CodeCorruptData}, problems)
	})
	withDamage(t, record.Body, func(t *testing.T, r *rig) {
		require.Equal(t, []string{"a:0"}, idsOf(must(r.pull(10))))
		r.expectCorrupt(errorOf(r.pull(10)))
		require.Equal(t, []string{"c:0"}, idsOf(must(r.pull(10))))
	})
}

// A record cannot go missing unnoticed: the engine's tests show that.
func TestADamagedTransactionIsNotTakenForAnUnknownOne(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Minute}, func(t *testing.T, r *rig) {
		for _, id := range []string{"a", "b", "c"} {
			require.NoError(t, r.publish(order(id)))
		}
		sound := must(r.disk.Scan(record.Tx, store.PrefixEnd(record.Tx), 2))[1]
		require.NoError(t, r.reopen(store.Write{Key: sound.Key, Value: sound.Value[:len(sound.Value)-4]}))
		r.expectCorrupt(errorOf(describe(r.Broker, "b")))
		r.expectCorrupt(errorOf(submitOne(r.Broker, resolve("b", api.DecisionRollback))))
		r.expectCorrupt(r.publish(order("b")))
		r.expectCorrupt(errorOf(r.Search(txn.Filter{Topic: billing.Topic}, broker.Page{Limit: 10})))

		results := must(r.Submit(resolve("b", api.DecisionCommit), resolve("c", api.DecisionCommit)))
		require.Equal(t, api.CodeCorruptData, results[0].Problem.Code)
		require.Nil(t, results[1].Problem)
		deliveries := must(r.pull(10))
		require.Len(t, deliveries, 3)
		r.settle(ack, deliveries...)
		r.expectRetentionGoesOn()
	})
}

func TestADamagedLogEntryHaltsAGroupUntilASeek(t *testing.T) {
	withDamage(t, record.Log, func(t *testing.T, r *rig) {
		deliveries, problems := r.read(must(r.Subscribe(billing, 10)))
		require.Equal(t, []string{"a:0"}, idsOf(deliveries))
		require.Equal(t, []string{api.CodeCorruptData}, problems)
		r.settle(ack, deliveries...)
		require.ErrorContains(t, errorOf(r.pull(10)), "seek the group to 3")
		r.expectCorrupt(errorOf(r.Browse(t.Context(), billing.Topic, queue.Earliest, nil, broker.Page{Limit: 10})))
		require.EqualValues(t, 2, must(r.Group(billing)).Lag)

		must(r.Seek(billing, "3"))
		deliveries = must(r.pull(10))
		require.Equal(t, []string{"c:0"}, idsOf(deliveries))
		r.settle(ack, deliveries...)
		r.expectRetentionGoesOn()
	})
}

// furnish leaves records of every kind in the store.
func (r *rig) furnish() {
	r.register("shop", api.ProducerSettings{CheckMax: new(1), CheckAfter: new("1s")})
	must(r.PutGroup(billing, api.GroupSettings{Tags: []string{"red"}}))
	red := func(half *api.Half) { half.Key, half.Tag = "k", "red" }
	for _, id := range []string{"dead", "retrying", "waiting"} {
		require.NoError(r.t, r.publish(order(id, red)))
	}
	deliveries := must(r.pull(2))
	r.settle(bury, deliveries[0])
	r.settle(api.ConsumerFrame{Type: api.FrameNack}, deliveries[1])
	require.NoError(r.t, r.publish(order("delayed", red, func(half *api.Half) { half.Delay = new("5s") })))
	require.NoError(r.t, r.half(order("parked", from("shop"))))
	require.NoError(r.t, r.half(order("disputed")))
	must(r.Submit(resolve("disputed", api.DecisionRollback), resolve("disputed", api.DecisionCommit)))
	r.wait(3 * time.Second)
}

func TestTheBrokerDoesNotStartOnRecordsThatItCannotTrust(t *testing.T) {
	for name, kind := range map[string]string{
		"format": record.FormatKey, "epoch": record.EpochKey, "count of ids": record.LastIDKey,
		"count of transactions": record.NextTxKey, "producer": record.Producer, "topic": record.Topic,
		"group's progress": record.Progress, "page of retried messages": record.Unsettled,
	} {
		t.Run("a lost "+name, func(t *testing.T) {
			withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
				r.furnish()
				require.ErrorIs(t, r.reopen(store.Write{Key: r.nthKey(kind, 0)}), store.ErrCorrupt)
			})
		})
	}
	t.Run("a newer format", func(t *testing.T) {
		withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
			require.ErrorContains(t, r.reopen(store.Write{Key: record.FormatKey, Value: record.Number(record.Format + 1)}), "run a newer gateway")
		})
	})
}

// FuzzStoredRecord replaces one stored value, and then has every decoder read.
// The broker may refuse to start or report corruption, but never panics, hangs
// or stops. The seeds cut each record short and change its bytes.
func FuzzStoredRecord(f *testing.F) {
	for index := range uint8(64) {
		for _, keep := range []uint8{0, 1, 3, 250, 254} {
			f.Add(index, keep, []byte{})
			f.Add(index, keep, []byte{0x7f})
		}
	}
	f.Fuzz(func(t *testing.T, index, at uint8, patch []byte) {
		withRig(t, broker.Config{Retention: 2 * time.Second}, func(t *testing.T, r *rig) {
			r.furnish()
			pairs := slices.DeleteFunc(must(r.disk.Scan(store.FirstKey, store.EndKey, 256)), func(pair store.Pair) bool {
				return strings.HasPrefix(pair.Key, record.Body) || pair.Key == record.FormatKey
			})
			// A check takes time, or a mangled interval could keep the fake clock from moving.
			r.config.Caller = callerFunc(func(context.Context, txn.Check, [][]byte) txn.Outcome {
				time.Sleep(time.Second)
				return txn.Outcome{Called: true}
			})
			victim := pairs[int(index)%len(pairs)]
			if err := r.reopen(store.Write{Key: victim.Key, Value: mangle(victim.Value, at, patch)}); err != nil {
				require.ErrorIs(t, err, store.ErrCorrupt)
				return
			}
			r.readEverything()
			r.wait(10 * time.Second)
			r.readEverything()
		})
	})
}

// mangle overwrites a value from a place, which counts from the end if it is over 127. With no patch it cuts it there.
func mangle(value []byte, at uint8, patch []byte) []byte {
	place := min(int(at), len(value))
	if at > 127 {
		place = max(0, len(value)+int(int8(at)))
	}
	if len(patch) == 0 {
		return append([]byte(nil), value[:place]...)
	}
	return slices.Concat(value[:place], patch, value[min(place+len(patch), len(value)):])
}

func (r *rig) readEverything() {
	ctx, page := r.t.Context(), broker.Page{Limit: 10}
	failures := []error{
		errorOf(r.Stats()), errorOf(r.Producers(page)), errorOf(r.Topics(page)), errorOf(r.AllGroups(page)),
		errorOf(r.Browse(ctx, billing.Topic, queue.Earliest, nil, page)), errorOf(r.DeadLetters(ctx, billing, page)),
		errorOf(r.Redrive(ctx, billing, nil)), errorOf(r.Repair("disputed", false, txn.Action{})),
	}
	for _, filter := range []txn.Filter{{}, {Key: "k"}, {Topic: billing.Topic}, {State: api.StateRolledBack}, {Conflict: new(true)}} {
		failures = append(failures, errorOf(r.Search(filter, page)))
	}
	for _, id := range []string{"dead", "retrying", "waiting", "delayed", "parked", "disputed"} {
		failures = append(failures, errorOf(r.Transaction(ctx, id, "")))
	}
	deliveries, err := r.pull(10)
	if len(deliveries) > 0 {
		r.settle(ack, deliveries...)
	}
	for _, err := range append(failures, err) {
		if err != nil {
			require.NotEqual(r.t, api.CodeUnavailable, r.Problem(err).Code, err)
		}
	}
}
