//go:build integration

package pgstore_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/pgtest"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/pgstore"
	"github.com/halfway/halfway/store/storetest"
)

func open(t *testing.T, url string) *pgstore.Database {
	database, err := pgstore.Open(url)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	require.NoError(t, database.Prepare(t.Context()))
	return database
}

func acquire(t *testing.T, database *pgstore.Database, node string) *pgstore.Store {
	records, err := database.Acquire(t.Context(), store.DefaultNamespace, node, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = records.Close() })
	return records
}

func exec(t *testing.T, url, sql string) {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func put(key, value string) []store.Write { return []store.Write{{Key: key, Value: []byte(value)}} }

func TestPostgres(t *testing.T) {
	server := pgtest.Start(t)

	t.Run("contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) func() store.Store {
			database := open(t, server.NewDatabase(t))
			return func() store.Store { return acquire(t, database, "a") }
		})
	})

	t.Run("a live owner keeps its namespace until it releases it", func(t *testing.T) {
		database := open(t, server.NewDatabase(t))
		_, err := database.Beat(t.Context(), pgstore.Node{ID: "a"}, time.Hour)
		require.NoError(t, err)
		first := acquire(t, database, "a")
		_, err = database.Acquire(t.Context(), store.DefaultNamespace, "b", nil)
		require.ErrorIs(t, err, pgstore.ErrTaken)
		require.NoError(t, database.Release(t.Context(), first.Position()))
		require.Greater(t, acquire(t, database, "b").Position().Term, first.Position().Term)
	})

	t.Run("a former owner neither writes nor confirms", func(t *testing.T) {
		database := open(t, server.NewDatabase(t))
		writing := acquire(t, database, "a")
		require.NoError(t, writing.Apply(put("k", "first")))
		reading := acquire(t, database, "b")
		require.NoError(t, reading.Confirm())
		owner := acquire(t, database, "c")

		require.ErrorIs(t, writing.Apply(append(put("new", "late"), store.Write{Key: "k"})), store.ErrUnavailable)
		require.ErrorIs(t, reading.Confirm(), store.ErrUnavailable)
		require.Equal(t, "first", string(storetest.Get(t, owner, "k")))
		require.Nil(t, storetest.Get(t, owner, "new"))
		holds, err := database.Holds(t.Context(), writing.Position())
		require.NoError(t, err)
		require.True(t, holds, "a takeover is no loss")
	})

	t.Run("a database that lost a batch takes no later one, and is reported once", func(t *testing.T) {
		url := server.NewDatabase(t)
		database := open(t, url)
		records := acquire(t, database, "a")
		require.NoError(t, records.Apply(put("epoch", "old")))
		require.NoError(t, records.Apply(put("k", "lost")))
		exec(t, url, `UPDATE halfway_namespaces SET seq = seq - 1`)
		require.ErrorIs(t, records.Apply(put("k", "later")), store.ErrUnavailable)

		// The next owner's writes pass the lost position, and must not hide the loss.
		next := acquire(t, database, "b")
		require.NoError(t, next.Apply(put("x", "1")))
		require.NoError(t, next.Apply(put("x", "2")))
		holds, err := database.Holds(t.Context(), records.Position())
		require.NoError(t, err)
		require.False(t, holds)

		require.NoError(t, database.Rewound(t.Context(), records.Position()))
		require.ErrorIs(t, next.Confirm(), store.ErrUnavailable)
		require.True(t, acquire(t, database, "b").Rewound, "it stays owed until an owner has seen to it")
		require.NoError(t, acquire(t, database, "b").Renewed())
		require.False(t, acquire(t, database, "b").Rewound)
		holds, err = database.Holds(t.Context(), records.Position())
		require.NoError(t, err)
		require.True(t, holds)
	})

	t.Run("a term that lasted long is remembered after it ends", func(t *testing.T) {
		url := server.NewDatabase(t)
		database := open(t, url)
		exec(t, url, `UPDATE halfway_namespaces SET term = 1000000, seq = 7`)
		for range 3 {
			acquire(t, database, "a")
		}
		holds, err := database.Holds(t.Context(), pgstore.Position{Namespace: store.DefaultNamespace, Term: 1000000, Seq: 7})
		require.NoError(t, err)
		require.True(t, holds)
	})

	t.Run("an altered value is named", func(t *testing.T) {
		url := server.NewDatabase(t)
		records := acquire(t, open(t, url), "a")
		require.NoError(t, records.Apply(put("k", strings.Repeat("long ", 1000))))
		exec(t, url, `UPDATE halfway_blocks SET data = set_bit(data, 0, 1 - get_bit(data, 0)) WHERE length(data) = 5000`)
		_, err := records.Get("k")
		require.ErrorIs(t, err, store.ErrCorrupt)
		require.NoError(t, records.Apply(put("other", "value")))
	})

	t.Run("a log with any row altered or deleted is refused", func(t *testing.T) {
		for _, damage := range []string{
			`DELETE FROM halfway_log WHERE number = 1`,
			`DELETE FROM halfway_log WHERE number = 2`,
			`DELETE FROM halfway_log WHERE number >= 3`,
			`DELETE FROM halfway_log`,
			`UPDATE halfway_log SET number = number + 8 WHERE number >= 3`,
			`UPDATE halfway_log SET address = address + 1 WHERE number = 3`,
			`UPDATE halfway_log SET changes = set_bit(changes, 9, 1 - get_bit(changes, 9)) WHERE number = 3`,
		} {
			url := server.NewDatabase(t)
			database := open(t, url)
			for _, key := range []string{"a", "b", "c"} {
				records := acquire(t, database, "a")
				require.NoError(t, records.Apply(put(key, "short")))
				require.NoError(t, records.Close()) // before any checkpoint
			}
			exec(t, url, damage)
			_, err := database.Acquire(t.Context(), store.DefaultNamespace, "a", nil)
			require.ErrorIs(t, err, store.ErrCorrupt, damage)
		}
	})

	t.Run("a backup keeps its moment through a handover and the removal of all that it reads", func(t *testing.T) {
		url := server.NewDatabase(t)
		database, long := open(t, url), strings.Repeat("long ", 1000)
		require.NoError(t, acquire(t, database, "a").Apply(put("k", long)))
		backup, err := database.Snapshot(t.Context())
		require.NoError(t, err)
		defer backup.Close()
		require.NoError(t, acquire(t, database, "b").Apply(put("k", "later")))
		exec(t, url, `DELETE FROM halfway_blocks; DELETE FROM halfway_log`)
		require.Equal(t, long, string(storetest.Get(t, backup, "k")))
	})

	t.Run("a restore names its first fault to every namespace", func(t *testing.T) {
		url := server.NewDatabase(t)
		database := open(t, url)
		exec(t, url, `ALTER TABLE halfway_log ADD CONSTRAINT the_cause CHECK (namespace <> 'default')`)
		require.ErrorContains(t, database.Restore(t.Context(), func(empty store.Store) error {
			require.Error(t, empty.Apply(put("k", "value")))
			return store.Namespace(empty, "other").Apply(put("k", "value"))
		}), "the_cause")
	})

	t.Run("a former owner does not take what its successor removed for damage", func(t *testing.T) {
		url := server.NewDatabase(t)
		database := open(t, url)
		former := acquire(t, database, "a")
		require.NoError(t, former.Apply(put("k", strings.Repeat("long ", 1000))))
		acquire(t, database, "b")
		exec(t, url, `DELETE FROM halfway_blocks`)
		_, err := former.Get("k")
		require.ErrorIs(t, err, store.ErrUnavailable)
	})

	t.Run("newer tables are refused by name", func(t *testing.T) {
		url := server.NewDatabase(t)
		database := open(t, url)
		exec(t, url, `UPDATE halfway_schema SET version = 3`)
		require.ErrorContains(t, database.Prepare(t.Context()), "tables are version 3")
	})

	t.Run("commits are synchronous whatever the database's default", func(t *testing.T) {
		url := server.NewDatabase(t)
		records := acquire(t, open(t, url+"&synchronous_commit=off"), "a")
		exec(t, url, `
			CREATE FUNCTION insist() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$;
			CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON halfway_log INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION insist()`)
		require.NoError(t, records.Apply(put("k", "value")))
	})
}
