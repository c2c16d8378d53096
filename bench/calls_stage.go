package main

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the fence's driver

	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

// callsName is the name of the producer and the topic that the calls use.
const callsName = "calls"

// fencedName is the producer whose table the gateway on PostgreSQL reads.
const fencedName = "fenced"

// A stage is one column of the suite calls: a gateway with a history, and two ways to call it.
type stage struct {
	*gateway
	title       string
	admin, user caller
	postgres    string       // the gateway's database, if it has one
	fence       *fence.Fence // nil without PostgreSQL
}

// A caller is a holder of one token, or of none.
type caller struct {
	endpoint
	sdk *client.Client
}

func setStages(s *site) (stages []*stage, err error) {
	add := func(title string, s *site, postgres string) {
		if err == nil {
			st := &stage{title: title, postgres: postgres}
			stages, err = append(stages, st), st.set(s)
		}
	}
	add("Badger", s, "")
	add("Scoped token and TLS", s.secured(), "")
	add(whole(manyTopics)+" topics", s, "")
	if err != nil {
		return nil, err
	}
	if err := stages[2].putGroup(shape{prefix: "idle-", topics: manyTopics}.topicNames(), groupName, object{}); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.opts.Rows, func(name string) bool { return strings.HasPrefix(name, postgresRow.name) }) {
		var db database
		db, err = startPostgres(s, "SELECT")
		if add("PostgreSQL", s, db.url); err == nil {
			err = openFences(s.ctx, stages, db.url)
		}
	}
	if err != nil {
		return nil, err
	}
	return stages, sleep(s.ctx, compactionTime)
}

func (st *stage) set(s *site) (err error) {
	var args []string
	if st.postgres != "" {
		args = []string{"--postgres", st.postgres, "--fence", fencedName + "=" + st.postgres}
	}
	if st.gateway, err = storeHistory(s, s.opts.Stored/100, args...); err != nil {
		return err
	}
	if err := st.call(http.MethodPut, "/producers/"+callsName, object{"checkAfter": "24h"}, nil); err != nil {
		return err
	}
	if err := st.putGroup([]string{callsName}, groupName, object{}); err != nil {
		return err
	}
	var scoped struct{ Token string }
	if st.token != "" {
		grant := object{
			"name": callsName, "producer": callsName, "viewer": true,
			"publish": []string{callsName}, "consume": []string{callsName, callsName + "/" + groupName},
		}
		if err := st.call(http.MethodPost, "/tokens", grant, &scoped); err != nil {
			return err
		}
	}
	if st.admin, err = st.callerWith(st.token); err != nil {
		return err
	}
	st.user, err = st.callerWith(scoped.Token)
	return err
}

func (st *stage) callerWith(token string) (c caller, err error) {
	c.endpoint = st.endpoint
	c.token = token
	config := c.clientConfig()
	config.Producer = callsName
	config.Logger = slog.New(slog.DiscardHandler) // the fence would warn that there is no check URL
	c.sdk, err = client.New(config)
	return c, err
}

// openFences gives each stage tables of its own in one database, until ctx ends.
func openFences(ctx context.Context, stages []*stage, url string) error {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = db.Close() })
	for i, st := range stages {
		if st.fence, err = fence.Open(ctx, db, fence.Postgres, st.user.sdk, fence.Options{TablePrefix: fmt.Sprint(callsName, i)}); err != nil {
			return err
		}
		context.AfterFunc(ctx, st.fence.Close)
	}
	return nil
}
