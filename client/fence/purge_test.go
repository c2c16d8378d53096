package fence_test

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const (
	keep      = 30 * 24 * time.Hour
	groupPath = "/topics/orders/groups/inventory"
)

func record(ctx context.Context, tx *sql.Tx, message api.Delivery) error {
	return insert(message.Key)(ctx, tx)
}

func testOnce(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	message := api.Delivery{ID: "a:0", Topic: "orders", Key: "a"}
	_, err := s.Once(t.Context(), "billing", message, func(ctx context.Context, tx *sql.Tx, m api.Delivery) error {
		return errors.Join(record(ctx, tx, m), errLocal)
	})
	require.ErrorIs(t, err, errLocal)
	var all sync.WaitGroup
	var firsts atomic.Int64
	for _, group := range []string{"billing", "billing", "billing", "Billing"} {
		all.Go(func() {
			// A database may fail one of two that race, and the gateway would then deliver it again.
			assert.Eventually(t, func() bool {
				first, err := s.Once(t.Context(), group, message, record)
				if first {
					firsts.Add(1)
				}
				return err == nil
			}, gatewaytest.Patience, time.Millisecond)
		})
	}
	all.Wait()
	require.EqualValues(t, 2, firsts.Load())

	_, err = s.client.Publish(t.Context(), order("b"))
	require.NoError(t, err)
	s.gateway.Do(http.MethodPut, groupPath, "{}").Expect(http.StatusOK)
	ctx, stop := context.WithCancel(t.Context())
	all.Go(func() {
		assert.NoError(t, s.Consume(ctx, client.Subscription{Topic: "orders", Group: "inventory"}, record))
	})
	for acks := range int64(2) {
		gatewaytest.Await(s.gateway, "/stats", func(stats api.Stats) bool { return stats.Acks > acks })
		s.gateway.Do(http.MethodPost, groupPath+"/seek", `{"from":"earliest"}`).Expect(http.StatusOK)
	}
	stop()
	all.Wait()
	require.ElementsMatch(t, []string{"a", "a", "b"}, s.orders())
}

func (s *shop) purgeAt(now time.Time) fence.Purged {
	purged, err := fence.PurgeSooner(s.Fence, s.t.Context(), keep-time.Until(now))
	require.NoError(s.t, err)
	return purged
}

func testPurgeFence(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	_, err := s.Purge(t.Context(), time.Minute)
	require.ErrorContains(t, err, "at least 1h5m")

	s.place("early")
	backup := t.TempDir()
	reopened, err := s.Send(t.Context(), order("reopened"), insertThen("reopened", func() error {
		s.gateway.Stop()
		defer s.gateway.Start()
		return os.CopyFS(backup, os.DirFS(s.gateway.Data))
	}))
	require.NoError(t, err)
	s.place("forgotten")
	_, err = s.Outcome(t.Context(), "never-sent")
	require.NoError(t, err)
	s.exec(`INSERT INTO halfway_fence (tx_id, outcome, half) VALUES ('carried', 'commit', '{}')`)
	require.Zero(t, s.purgeAt(time.Now().Add(keep-time.Hour)))

	restore := func() {
		s.gateway.Stop()
		s.gateway.Data = t.TempDir()
		require.NoError(t, os.CopyFS(s.gateway.Data, os.DirFS(backup)))
		s.gateway.Start()
	}
	restore()
	require.Equal(t, fence.Purged{FenceRows: 3, Unproven: 1}, s.purgeAt(time.Now().Add(keep)))
	require.ElementsMatch(t, []string{reopened.TxID, "carried", "(purged)"}, s.column("SELECT tx_id FROM halfway_fence"))
	s.gateway.Commit(reopened.TxID)
	require.Equal(t, fence.Purged{FenceRows: 1}, s.purgeAt(time.Now().Add(keep)))

	restore()
	outcome, err := s.Check(t.Context(), api.CheckRequest{TxID: reopened.TxID, Producer: "shop", CreatedAt: s.gateway.Tx(reopened.TxID).CreatedAt})
	require.ErrorContains(t, err, "older than what the fence table remembers")
	require.Equal(t, api.DecisionUnknown, outcome)
}

func testPurgeInbox(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	_, err := s.client.Publish(t.Context(), order("a"))
	require.NoError(t, err)
	message := gatewaytest.As[api.Pulled](s.gateway.Do(http.MethodPost, groupPath+"/pull", "{}")).Messages[0]
	for _, group := range []string{"inventory", "deleted"} {
		_, err = s.Once(t.Context(), group, message, record)
		require.NoError(t, err)
	}
	later, receipts := time.Now().Add(keep+time.Minute), []string{message.Receipt}
	require.Zero(t, s.purgeAt(later).InboxRows, "its ack is lost")
	s.gateway.Do(http.MethodPost, groupPath+"/nack", api.Nack{Receipts: receipts, Dead: true}).Expect(http.StatusNoContent)
	require.Zero(t, s.purgeAt(later).InboxRows, "it may be redriven")
	s.gateway.Do(http.MethodPost, groupPath+"/ack", api.Receipts{Receipts: receipts}).Expect(http.StatusNoContent)
	require.Zero(t, s.purgeAt(time.Now()).InboxRows, "a backup may owe it")
	require.Equal(t, 1, s.purgeAt(later).InboxRows)
	require.Equal(t, []string{"deleted"}, s.column("SELECT consumer_group FROM halfway_inbox"))
}

func TestAServicesOwnTokenSufficesForEverything(t *testing.T) {
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	g.Do(http.MethodPut, "/producers/shop", "{}").Expect(http.StatusOK)
	token := gatewaytest.As[api.Token](g.Do(http.MethodPost, "/tokens", api.Grant{
		Name: "shop", Producer: "shop", Publish: []string{"orders"}, Consume: []string{"orders/inventory"},
	}).Expect(http.StatusCreated))
	c, err := client.New(client.Config{URLs: []string{g.URL}, Token: token.Token})
	require.NoError(t, err)
	db, err := sql.Open(sqlite.driver, sqlite.create(t))
	require.NoError(t, err)
	defer db.Close()
	f, err := fence.Open(t.Context(), db, fence.SQLite, c, fence.Options{Outage: true, Patience: time.Minute})
	require.NoError(t, err)
	defer f.Close()

	nothing := func(context.Context, *sql.Tx) error { return nil }
	_, err = f.Send(t.Context(), api.Half{Topic: "payroll", Body: []byte("1")}, nothing)
	require.Equal(t, api.CodeForbidden, client.Code(err), "a refusal is no outage")
	for _, key := range []string{"handled", "dead"} {
		_, err = f.Send(t.Context(), order(key), nothing)
		require.NoError(t, err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, f.Consume(ctx, client.Subscription{Topic: "orders", Group: "inventory"}, func(_ context.Context, _ *sql.Tx, m api.Delivery) error {
		if m.Key == "handled" {
			return nil
		}
		stop()
		return client.DeadLetter(nil)
	}))
	require.EqualValues(t, 1, gatewaytest.Get[api.Group](g, groupPath).Dead)
	_, err = f.Purge(t.Context(), keep)
	require.NoError(t, err)
}
