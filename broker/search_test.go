package broker_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/txn"
)

type searchable struct {
	id, producer      string
	messages          []api.Message
	state             api.State
	overdue, conflict bool
}

func (s searchable) matches(f txn.Filter) bool {
	is := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	return is(string(f.State), string(s.state)) && is(f.Producer, s.producer) &&
		(f.Overdue == nil || *f.Overdue == s.overdue) && (f.Conflict == nil || *f.Conflict == s.conflict) &&
		slices.ContainsFunc(s.messages, func(m api.Message) bool { return is(f.Topic, m.Topic) && is(f.Key, m.Key) })
}

// addSearchables makes transactions of every kind. Names are prefixes of one another on purpose.
func (r *rig) addSearchables(random *rand.Rand, all []searchable, count int) []searchable {
	var operations []broker.Operation
	for range count {
		s := searchable{id: fmt.Sprint("tx", len(all)), producer: []string{"shop", "shop2"}[random.IntN(2)], overdue: random.IntN(2) == 0}
		for range 1 + random.IntN(2) {
			s.messages = append(s.messages, api.Message{
				Topic: []string{"a", "ab"}[random.IntN(2)], Key: []string{"", "k", "kk"}[random.IntN(3)], Body: json.RawMessage(`1`),
			})
		}
		checkAfter := map[bool]string{true: "1s", false: "1000h"}[s.overdue]
		operations = append(operations, broker.HalfOperation(&api.Half{TxID: &s.id, Producer: &s.producer, Messages: s.messages, CheckAfter: &checkAfter}, false))
		if s.state = api.StatePending; s.overdue && s.producer == "shop" {
			s.state = api.StateParked
		}
		if i := random.IntN(3); i < 2 {
			decisions := []api.Decision{api.DecisionCommit, api.DecisionRollback}
			s.state, s.overdue, s.conflict = []api.State{api.StateCommitted, api.StateRolledBack}[i], false, random.IntN(5) == 0
			if operations = append(operations, resolve(s.id, decisions[i])); s.conflict {
				operations = append(operations, resolve(s.id, decisions[1-i]))
			}
		}
		all = append(all, s)
	}
	must(r.Submit(operations...))
	r.wait(2 * time.Second)
	return all
}

func TestSearchAgreesWithBruteForce(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Minute}, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		r.register("shop", api.ProducerSettings{CheckMax: new(1)})
		must(r.PutProducer("shop2", api.ProducerSettings{}))
		all := r.addSearchables(random, nil, 200)
		r.wait(time.Minute)
		for i, s := range all {
			if s.state == api.StateRolledBack && !s.conflict {
				all[i].messages = nil // it has expired, and matches nothing
			}
		}
		require.NoError(t, r.reopen())
		all = r.addSearchables(random, all, 600)
		slices.Reverse(all)

		filters := []txn.Filter{{}}
		filters = vary(filters, func(f *txn.Filter, v api.State) { f.State = v }, api.StatePending, api.StateParked, api.StateCommitted, api.StateRolledBack)
		filters = vary(filters, func(f *txn.Filter, v string) { f.Producer = v }, "shop")
		filters = vary(filters, func(f *txn.Filter, v string) { f.Topic = v }, "a", "none")
		filters = vary(filters, func(f *txn.Filter, v string) { f.Key = v }, "k")
		filters = vary(filters, func(f *txn.Filter, v bool) { f.Overdue = &v }, true, false)
		filters = vary(filters, func(f *txn.Filter, v bool) { f.Conflict = &v }, true, false)
		for _, filter := range filters {
			var want, got []string
			for _, s := range all {
				if s.matches(filter) {
					want = append(want, s.id)
				}
			}
			for page, more := (broker.Page{Limit: 1 + random.IntN(len(want)+1)}), true; more; more = page.Cursor != "" {
				list := must(r.Search(filter, page))
				require.Len(t, list.Items, min(page.Limit, len(want)-len(got)), "%+v", filter)
				for _, item := range list.Items {
					got = append(got, item.TxID)
				}
				page.Cursor = list.NextCursor
			}
			require.Equal(t, want, got, "%+v", filter)
		}
	})
}

// vary adds a copy of each filter for each value of one more field.
func vary[T any](filters []txn.Filter, set func(*txn.Filter, T), values ...T) []txn.Filter {
	for _, filter := range filters {
		for _, value := range values {
			set(&filter, value)
			filters = append(filters, filter)
		}
	}
	return filters
}

func TestALongSearchPausesAndGoesOn(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.publish(order("wanted")))
		r.halves(api.DefaultProducer, 20_001)
		filter := txn.Filter{State: api.StateCommitted}
		first := must(r.Search(filter, broker.Page{Limit: 10}))
		require.Empty(t, first.Items)
		second := must(r.Search(filter, broker.Page{Limit: 10, Cursor: first.NextCursor}))
		require.Len(t, second.Items, 1)
		require.Empty(t, second.NextCursor)
	})
}
