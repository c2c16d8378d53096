//go:build integration

package fence_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// testHiddenRollback is work that swallows a deadlock's error, and carries on.
func testHiddenRollback(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	work := func(ctx context.Context, tx *sql.Tx) error {
		require.NoError(t, insert("before")(ctx, tx))
		_, err := tx.ExecContext(ctx, "ROLLBACK") // as a deadlock does
		require.NoError(t, err)
		return insert("after")(ctx, tx)
	}
	first, err := s.Once(t.Context(), "inventory", api.Delivery{ID: "a:0", Topic: "orders"}, func(ctx context.Context, tx *sql.Tx, _ api.Delivery) error {
		return work(ctx, tx)
	})
	require.ErrorContains(t, err, "ended before its commit")
	require.False(t, first)
	_, err = s.Send(t.Context(), order("a"), work)
	require.ErrorContains(t, err, "ended before its commit")
	s.wantBoth()
}

func testAbandonedCheck(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: 100 * time.Millisecond})
	_, err := s.Send(t.Context(), order("a"), insertThen("a", func() error {
		txID := s.latest("a", func(api.Transaction) bool { return true }).TxID
		for range 3 {
			_, err := s.Outcome(t.Context(), txID)
			require.Error(t, err)
		}
		require.Eventually(t, func() bool {
			return len(s.column("SELECT id FROM information_schema.processlist WHERE db = database() AND info LIKE 'INSERT%'")) == 0
		}, 20*time.Second, 50*time.Millisecond, "the server's own limit is 50 s")
		return nil
	}))
	require.NoError(t, err)
}

func testSessionIsLeftAlone(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	s.Close()
	s.db.SetMaxOpenConns(1)
	const session = "SELECT concat_ws(' ', connection_id(), @@autocommit, @@innodb_lock_wait_timeout)"
	s.exec("SET innodb_lock_wait_timeout = 7")
	before := s.column(session)
	s.place("a")
	_, err := s.Send(t.Context(), order("b"), insertThen("b", func() error { return errLocal }))
	require.ErrorIs(t, err, errLocal)
	require.Equal(t, before, s.column(session))
}

// testPurgeBesideOpenWork has so few rows that the optimiser would rather scan them all.
func testPurgeBesideOpenWork(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	s.gateway.Do("PUT", "/topics/idle/groups/inventory", "{}").Expect(200)
	once := func(id string, then func() error) error {
		_, err := s.Once(t.Context(), "inventory", api.Delivery{ID: id, Topic: "idle"}, func(context.Context, *sql.Tx, api.Delivery) error { return then() })
		return err
	}
	const rows = 30
	for n := range rows {
		s.place(fmt.Sprint(n))
		require.NoError(t, once(fmt.Sprint(n), func() error { return nil }))
	}
	s.exec("ANALYZE TABLE halfway_fence, halfway_inbox")
	require.NoError(t, once("open", func() error {
		_, err := s.Send(t.Context(), order("open"), insertThen("open", func() error {
			ctx, cancel := context.WithTimeout(t.Context(), gatewaytest.Patience/2)
			defer cancel()
			_, err := s.Purge(ctx, keep)
			require.NoError(t, err)
			purged, err := fence.PurgeSooner(s.Fence, ctx, 0)
			require.Equal(t, fence.Purged{FenceRows: rows, InboxRows: rows}, purged)
			return err
		}))
		return err
	}))
}
