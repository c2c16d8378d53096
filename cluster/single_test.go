package cluster

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
)

// crashing takes some batches of deletions, and then fails.
type crashing struct {
	store.Store
	left atomic.Int64
}

func (c *crashing) Apply(writes []store.Write) error {
	if len(writes) > 0 && writes[0].Value == nil && c.left.Add(-1) < 0 {
		return errors.New("crashed")
	}
	return c.Store.Apply(writes)
}

func TestADeletionGoesOnAfterACrash(t *testing.T) {
	whole := memstore.New()
	open := func(_ string, records store.Store) (*broker.Broker, error) {
		return broker.Open(records, broker.Config{})
	}
	dying := &crashing{Store: whole}
	dying.left.Store(1)
	host, err := OpenSingle(dying, open)
	require.NoError(t, err)
	require.NoError(t, errors.Join(host.Create(t.Context(), "shop"), host.Create(t.Context(), "shops")))
	filler := store.NewBulkWriter(store.Namespace(whole, "shop"))
	for i := range 3 * purgeKeys {
		require.NoError(t, filler.Put(store.Pair{Key: fmt.Sprint("b", i), Value: []byte("old")}))
	}
	require.NoError(t, filler.Flush())

	require.NoError(t, host.Delete(t.Context(), "shop"))
	<-host.Failed()
	listed, _ := host.List()
	require.Contains(t, listed, api.ListedNamespace{Name: "shop", Deleting: true})
	backup, err := host.Snapshot(t.Context())
	require.NoError(t, err)
	inBackup := map[string]bool{}
	for from := store.FirstKey; ; {
		pairs, err := backup.ScanBytes(from, store.EndKey, 1, 1<<20)
		require.NoError(t, err)
		if len(pairs) == 0 {
			break
		}
		name, _ := store.SplitKey(pairs[0].Key)
		inBackup[name], from = true, pairs[0].Key+"\x00"
	}
	backup.Close()
	require.Equal(t, map[string]bool{"default": true, "shops": true}, inBackup)
	require.ErrorContains(t, host.Close(), "crashed")

	host, err = OpenSingle(whole, open)
	require.NoError(t, err)
	defer host.Close()
	require.NotContains(t, host.Brokers(), "shop")
	host.awaitPurge(t.Context(), "shop")
	names, err := store.Namespaces(whole)
	require.NoError(t, err)
	require.Equal(t, []string{"default", "shops"}, names)
}
