package calls

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/postgres"
	"github.com/halfway/halfway/bench/internal/site"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

// the fence's driver

const (
	// callsName is the name of the producer and the topic that the calls use.
	callsName = "calls"
	// fencedName is the producer whose table the gateway reads.
	fencedName = "fenced"
	// settlingTime lets restarted gateways finish their upkeep before they are timed.
	settlingTime = 3 * time.Second
)

// A stage is a gateway with a history, on one store and at one size, and two ways to call it.
type stage struct {
	*gateway.Gateway
	site        *site.Site
	title       string
	onPostgres  bool
	size        int // transactions stored
	admin, user caller
	shop        postgres.Database // the producers' own, with the fence tables
	fence       *fence.Fence
	webhook     string // a check URL that never knows
}

// A caller is a holder of one token.
type caller struct {
	gateway.Endpoint
	sdk *client.Client
}

// setStages gives each store a stage of the usual size, and then a large one.
func setStages(s *site.Site) (stages []*stage, err error) {
	s = s.With(func(o *options.Options) { o.Token = cmp.Or(o.Token, string(load.AppendRandomID(nil))) })
	server, err := postgres.Start(s, "SELECT")
	if err != nil {
		return nil, err
	}
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"decision":"unknown"}`)
	}))
	context.AfterFunc(s.Ctx, webhook.Close)
	for _, store := range []string{"Badger", "PostgreSQL"} {
		usual := stage{site: s, title: store, onPostgres: store == "PostgreSQL", size: s.Options.Stored, webhook: webhook.URL}
		large := usual
		large.title, large.size = fmt.Sprintf("%s, %d times", store, largeScale), largeScale*usual.size
		stages = append(stages, &usual, &large)
	}
	for _, st := range stages {
		if err := st.set(server); err != nil {
			return nil, fmt.Errorf("%s: %w", st.title, err)
		}
	}
	return stages, site.Sleep(s.Ctx, settlingTime)
}

func (st *stage) set(server postgres.Database) error {
	if err := st.start(server); err != nil {
		return err
	}
	for _, next := range []func() error{
		st.storeHistory, st.storeSettings, st.logIn, st.openFence, st.storeFenceRows,
		st.Stop, st.Serve, // or a small history would be read from memory, and a large one from the store
	} {
		if err := next(); err != nil {
			return err
		}
	}
	return nil
}

func (st *stage) start(server postgres.Database) (err error) {
	var args []string
	if st.onPostgres {
		store, err := server.Create(st.site.Ctx)
		if err != nil {
			return err
		}
		args = []string{"--postgres", store.URL}
	}
	if st.shop, err = server.Create(st.site.Ctx); err != nil {
		return err
	}
	fenced, err := gateway.StartFenced(st.site, fencedName, st.shop, args...)
	st.Gateway = fenced.Gateway
	return err
}

func (st *stage) logIn() (err error) {
	if err := st.Call(http.MethodPut, "/producers/"+callsName, gateway.Object{"checkAfter": "24h"}, nil); err != nil {
		return err
	}
	if err := st.PutGroup([]string{callsName}, load.GroupName, gateway.Object{}); err != nil {
		return err
	}
	var scoped struct{ Token string }
	grant := gateway.Object{
		"name": callsName, "producer": callsName, "viewer": true,
		"publish": []string{callsName}, "consume": []string{callsName, callsName + "/" + load.GroupName},
	}
	if err := st.Call(http.MethodPost, "/tokens", grant, &scoped); err != nil {
		return err
	}
	if st.admin, err = st.callerWith(st.Token); err != nil {
		return err
	}
	st.user, err = st.callerWith(scoped.Token)
	return err
}

func (st *stage) callerWith(token string) (c caller, err error) {
	c.Endpoint = st.Endpoint
	c.Token = token
	config := c.ClientConfig()
	config.Producer = callsName
	config.Logger = slog.New(slog.DiscardHandler) // the fence would warn that there is no check URL
	c.sdk, err = client.New(config)
	return c, err
}

// openFence gives the Go client tables of its own, until the site ends.
func (st *stage) openFence() error {
	db, err := sql.Open("pgx", st.shop.URL)
	if err != nil {
		return err
	}
	context.AfterFunc(st.site.Ctx, func() { _ = db.Close() })
	if st.fence, err = fence.Open(st.site.Ctx, db, fence.Postgres, st.user.sdk, fence.Options{TablePrefix: callsName}); err != nil {
		return err
	}
	context.AfterFunc(st.site.Ctx, st.fence.Close)
	return nil
}
