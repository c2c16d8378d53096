package restore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
)

func everything(t *testing.T, from store.Store) []store.Pair {
	pairs, err := from.Scan(store.FirstKey, store.EndKey, 1000)
	require.NoError(t, err)
	return pairs
}

// sample has two messages in a log, one delayed and one undecided, in the namespace "shop".
func sample(t *testing.T) []store.Pair {
	whole := memstore.New()
	core, err := broker.Open(store.Namespace(whole, "shop"), broker.Config{})
	require.NoError(t, err)
	for id, delay := range map[string]*string{"first": nil, "second": nil, "delayed": new("1h"), "open": nil} {
		results, err := core.Submit(broker.HalfOperation(&api.Half{TxID: &id, Topic: "orders", Body: json.RawMessage("1"), Delay: delay}, id != "open"))
		require.NoError(t, err)
		require.Nil(t, results[0].Problem)
	}
	require.NoError(t, core.Close())
	return everything(t, whole)
}

func holding(t *testing.T, pairs []store.Pair) store.Store {
	filled := memstore.New()
	for _, pair := range pairs {
		require.NoError(t, filled.Apply([]store.Write{store.Write(pair)}))
	}
	return filled
}

func TestInspectCountsAndChangesNothing(t *testing.T) {
	pairs := sample(t)
	whole := holding(t, pairs)
	contents, err := inspect(t.Context(), whole, func() {})
	require.NoError(t, err)
	require.Equal(t, Contents{Namespaces: 2, Topics: 1, Messages: 2, Transactions: 4, Undecided: 1}, contents)
	require.Equal(t, pairs, everything(t, whole))
}

func TestInspectNamesARecordThatIsGone(t *testing.T) {
	pairs := sample(t)
	for prefix, named := range map[string]string{
		record.Log:         `offset \d of topic "orders" is missing`,
		record.Body:        `the body of (offset \d of topic "orders"|message "(open|delayed):0") is missing`,
		record.Scheduled:   `of 1 delayed messages, 0`,
		record.Index + "o": `undecided`,
		record.Topic:       `the topic of a log`,
		record.EpochKey:    `epoch is missing`,
		record.FormatKey:   `no format number`,
	} {
		tried := 0
		for i, pair := range pairs {
			if strings.HasPrefix(pair.Key, store.InNamespace("shop", store.Write{Key: prefix}).Key) {
				_, err := inspect(t.Context(), holding(t, slices.Delete(slices.Clone(pairs), i, i+1)), func() {})
				require.ErrorIs(t, err, store.ErrCorrupt, "without %q", pair.Key)
				require.Regexp(t, `namespace "shop": .*(`+named+`)`, err.Error())
				tried++
			}
		}
		require.Positive(t, tried, prefix)
	}
}

// countedStore counts the reads outside snapshots, and the keys of one kind that they ask for.
type countedStore struct {
	store.Store
	reads, indexPages atomic.Int64
}

func (s *countedStore) Get(keys ...string) ([][]byte, error) {
	s.reads.Add(1)
	for _, key := range keys {
		if strings.HasPrefix(key, record.LookupPage) {
			s.indexPages.Add(1)
		}
	}
	return s.Store.Get(keys...)
}

func (s *countedStore) Scan(from, to string, limit int) ([]store.Pair, error) {
	s.reads.Add(1)
	return s.Store.Scan(from, to, limit)
}

// busy has so many messages in one topic, and a group that a seek has left with a stored pass over them.
func busy(t *testing.T, messages int) store.Store {
	whole, billing := memstore.New(), queue.Address{Topic: "orders", Group: "billing"}
	core, err := broker.Open(whole, broker.Config{})
	require.NoError(t, err)
	_, err = core.PutGroup(billing, api.GroupSettings{})
	require.NoError(t, err)
	for range messages / 100 {
		var publishes []broker.Operation
		for range 100 {
			publishes = append(publishes, broker.HalfOperation(&api.Half{Topic: "orders", Body: json.RawMessage("1")}, true))
		}
		_, err := core.Submit(publishes...)
		require.NoError(t, err)
	}
	pulled, err := core.Pull(t.Context(), billing, 10, time.Minute)
	require.NoError(t, err)
	pulled.Release()
	_, err = core.Seek(billing, "latest")
	require.NoError(t, err)
	require.NoError(t, core.Close())
	return whole
}

func TestInspectReadsByThePage(t *testing.T) {
	const messages = 5000
	counted := &countedStore{Store: busy(t, messages)}
	contents, err := inspect(t.Context(), counted, func() {})
	require.NoError(t, err)
	require.Equal(t, Contents{Namespaces: 1, Topics: 1, Messages: messages, Transactions: messages}, contents)
	require.Less(t, counted.reads.Load(), int64(messages/20))
}

func TestAPageOfTheIndexIsReadOnce(t *testing.T) {
	page, absent := record.Key(record.LookupPage, 1), record.Key(record.LookupPage, 2)
	counted := &countedStore{Store: holding(t, []store.Pair{{Key: page, Value: []byte("page")}, {Key: "t", Value: []byte("tx")}})}
	cache := cacheIndex(counted)
	for range 2 {
		values, err := cache.Get(page, "t", absent, page)
		require.NoError(t, err)
		require.Equal(t, [][]byte{[]byte("page"), []byte("tx"), nil, []byte("page")}, values)
	}
	require.EqualValues(t, 2, counted.indexPages.Load())
}

func TestInspectNamesATransactionThatTheIndexHasLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		whole := busy(t, 300)
		core, err := broker.Open(whole, broker.Config{})
		require.NoError(t, err)
		time.Sleep(time.Minute) // the ids move from memory to the stored index
		require.NoError(t, core.Close())
		pages, err := whole.Scan(record.LookupPage, store.PrefixEnd(record.LookupPage), 10)
		require.NoError(t, err)
		require.Len(t, pages, 2, "a page of ids, and its filter")
		for _, page := range pages {
			require.NoError(t, whole.Apply([]store.Write{{Key: page.Key}}))
			_, err = inspect(t.Context(), whole, func() {})
			require.ErrorContains(t, err, "cannot be found by its id")
			require.NoError(t, whole.Apply([]store.Write{store.Write(page)}))
		}
		_, err = inspect(t.Context(), whole, func() {})
		require.NoError(t, err)
	})
}

func TestInspectNamesAGroupsHistoryThatIsUnreadable(t *testing.T) {
	for prefix, named := range map[string]string{record.Pass: "a group's history", record.Rejected: "verdicts"} {
		whole := busy(t, 100)
		topics, err := whole.Scan(record.Topic, store.PrefixEnd(record.Topic), 1)
		require.NoError(t, err)
		key := record.Key(prefix, record.LastNumber(topics[0].Key), 50, 1)
		require.NoError(t, whole.Apply([]store.Write{{Key: key, Value: []byte{0xff}}}))
		_, err = inspect(t.Context(), whole, func() {})
		require.ErrorIs(t, err, store.ErrCorrupt)
		require.ErrorContains(t, err, named)
	}
}

func TestABackupOfANewerFormatIsRefused(t *testing.T) {
	newer := holding(t, []store.Pair{{Key: record.EpochKey, Value: []byte("e")}, {Key: record.FormatKey, Value: record.Number(record.Format + 1)}})
	snapshot, err := newer.Snapshot()
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = backup.Write(&file, snapshot, store.FirstKey, store.EndKey)
	require.NoError(t, err)
	dir := t.TempDir() + "/data"
	_, err = ToDirectory(t.Context(), dir, &file)
	require.ErrorContains(t, err, fmt.Sprint("format ", record.Format+1))
	require.NoDirExists(t, dir)
}
