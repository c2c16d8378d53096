package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/storetest"
)

// Each opens another, with the next byte on either side of the separator.
var names = []string{store.DefaultNamespace, "Shop", "shop-eu", "shop.eu", "shop", "shop0", "shops"}

func TestNamespacesShareAStoreAndSeeNothingOfEachOther(t *testing.T) {
	whole := memstore.New()
	models := map[string]storetest.Model{}
	for _, name := range names {
		models[name] = storetest.Model{}
		var writes []store.Write
		for _, key := range []string{"\x01", "/", "0/k", "k", name, "}\xff\xff"} {
			writes = append(writes, store.Write{Key: key, Value: []byte(name)})
		}
		models[name].Apply(t, store.Namespace(whole, name), writes...)
	}
	models["shop"].Apply(t, store.Namespace(whole, "shop"), store.Write{Key: "k"})

	for name, model := range models {
		part := store.Namespace(whole, name)
		model.Check(t, part)
		snapshot, err := part.Snapshot()
		require.NoError(t, err)
		pairs, err := snapshot.ScanBytes(store.FirstKey, store.EndKey, 100, 1<<20)
		require.NoError(t, err)
		require.Len(t, pairs, len(model), name)
		for _, pair := range pairs {
			require.Equal(t, model[pair.Key], pair.Value)
		}
		snapshot.Close()

		from, to := store.NamespaceRange(name)
		stored, err := whole.Scan(from, to, 100)
		require.NoError(t, err)
		require.Len(t, stored, len(model), name)
		require.NoError(t, part.Close(), "it leaves the whole open")
	}
	listed, err := store.Namespaces(whole)
	require.NoError(t, err)
	require.Equal(t, names, listed)
}
