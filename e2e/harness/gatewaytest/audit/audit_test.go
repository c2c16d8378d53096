package audit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// rig is an audit that has run, through a proxy that can then alter the log's pages.
type rig struct {
	*audit.Audit
	ctx     context.Context
	gateway *gatewaytest.Gateway
	alter   atomic.Pointer[func([]api.Delivery) []api.Delivery]
}

func run(t *testing.T) *rig {
	const token = "a-token-for-the-audit"
	ctx, cancel := context.WithTimeout(t.Context(), gatewaytest.Patience)
	t.Cleanup(cancel)
	r := &rig{ctx: ctx, gateway: gatewaytest.Start(t, "--admin-token", token)}
	r.gateway.Token = token
	target, _ := url.Parse(r.gateway.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusServiceUnavailable) }
	proxy.ModifyResponse = func(response *http.Response) error {
		alter := r.alter.Load()
		if alter == nil || !strings.HasSuffix(response.Request.URL.Path, "/messages") {
			return nil
		}
		defer response.Body.Close()
		var page api.DeliveryList
		if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
			return err
		}
		page.Items = (*alter)(page.Items)
		text, err := json.Marshal(page)
		response.Header.Del("Content-Length")
		response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(text)), -1
		return err
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)

	var err error
	r.Audit, err = audit.New(ctx, audit.Config{URLs: []string{front.URL, front.URL}, Token: token, LargeBody: 1 << 10})
	require.NoError(t, err)
	defer r.Start()()
	require.NoError(t, r.Await(ctx, 250))
	return r
}

func (r *rig) first(t *testing.T, state api.State) string {
	found := gatewaytest.Get[api.TransactionList](r.gateway, "/tx?state="+string(state)).Items
	require.NotEmpty(t, found)
	return "/tx/" + found[0].TxID
}

func TestASoundGatewayPasses(t *testing.T) {
	r := run(t)
	require.NoError(t, r.Check(r.ctx))
	require.NoError(t, r.Check(r.ctx), "a check leaves the record true")
	require.Positive(t, r.Counts().Rollbacks)
}

func TestTheCheckFails(t *testing.T) {
	altering := func(alter func([]api.Delivery) []api.Delivery) func(*testing.T, *rig) {
		return func(_ *testing.T, r *rig) { r.alter.Store(&alter) }
	}
	for name, fault := range map[string]struct {
		cause func(*testing.T, *rig)
		named string
	}{
		"on a lost ack": {func(_ *testing.T, r *rig) {
			r.gateway.Do("POST", "/topics/"+r.Topics()[0]+"/groups/audit/seek", api.Seek{From: "earliest"})
		}, "offered again after its ack"},
		"on an undecided message": {func(t *testing.T, r *rig) {
			r.gateway.Do("PUT", r.first(t, api.StatePending), "commit").Expect(200)
		}, "was never committed"},
		"on a rolled-back message": {func(t *testing.T, r *rig) {
			tx := r.first(t, api.StateRolledBack)
			r.gateway.Do("PUT", tx, "commit").Expect(409)
			r.gateway.Do("POST", tx+"/repair", nil).Expect(200)
		}, "was never committed"},
		"on a guessed outcome": {func(t *testing.T, r *rig) {
			r.gateway.Do("PUT", r.first(t, api.StatePending), "rollback").Expect(200)
		}, "is rolled_back, though"},
		"on lost data": {func(t *testing.T, r *rig) {
			r.gateway.Kill()
			r.gateway.Data = t.TempDir()
			r.gateway.Start()
			for _, topic := range r.Topics() {
				r.gateway.Do("PUT", "/topics/"+topic+"/groups/audit", "{}").Expect(200)
			}
		}, "was seen, and the log now ends at 0"},
		"on a hole": {altering(func(log []api.Delivery) []api.Delivery { return slices.Delete(log, 4, 5) }), "offset 6 follows 4"},
		"on a duplicate": {altering(func(log []api.Delivery) []api.Delivery {
			again := log[0]
			again.Offset = log[len(log)-1].Offset + 1
			return append(log, again)
		}), "in the log twice"},
		"on a message that moved": {altering(func(log []api.Delivery) []api.Delivery {
			log[0], log[1] = log[1], log[0]
			log[0].Offset, log[1].Offset = log[1].Offset, log[0].Offset
			return log
		}), "and now holds"},
		"on an altered body": {altering(func(log []api.Delivery) []api.Delivery {
			log[0].Body = bytes.Replace(log[0].Body, []byte(`"]`), []byte(`!"]`), 1)
			return log
		}), "never sent"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := run(t)
			fault.cause(t, r)
			err := r.Check(r.ctx)
			require.ErrorIs(t, err, audit.ErrBroken)
			require.ErrorContains(t, err, fault.named)
		})
	}
}
