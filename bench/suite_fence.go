package main

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
)

// fenceConnections is a service's usual pool. More backends than this only slow PostgreSQL down.
const fenceConnections = 32

// A fencedGateway runs the default producer's fence on a PostgreSQL of its own.
type fencedGateway struct {
	*gateway
	database    string
	databasePID int
}

func startFenced(s *site) (f fencedGateway, err error) {
	if f.database, f.databasePID, err = startPostgres(s, "SELECT"); err != nil {
		return f, err
	}
	if f.gateway, err = startGateway(s, "--fence", "default="+f.database); err != nil {
		return f, err
	}
	f.pids = append(f.pids, f.databasePID)
	if err := s.await(func() error { return runSQL(s.ctx, f.database, "SELECT FROM halfway_fence") }); err != nil {
		return f, err
	}
	// A new gateway compares itself with the table once, which would be over long before a real table had filled.
	return f, f.call(http.MethodDelete, "/producers/default/reconcile", nil, nil)
}

// produceThen sends a half, commits its fence row, and finishes with one more request.
func (f fencedGateway) produceThen(l *load, method, suffix string, body []byte) error {
	pool, err := pgxpool.New(l.ctx, fmt.Sprintf("%s&pool_max_conns=%d", f.database, fenceConnections))
	if err != nil {
		return err
	}
	defer pool.Close()
	return l.produce(l.producers, 1, func() (transact, error) {
		conn, err := f.dial(l.ctx)
		var half []byte
		return func(t turn) error {
			half = l.appendHalf(half[:0], t.first)
			reply, err := conn.Do(http.MethodPost, halfPath, half, http.StatusCreated)
			if err != nil {
				return err
			}
			id, _ := nextString(reply, txIDField)
			l.committing(t)
			if _, err := pool.Exec(l.ctx, "INSERT INTO halfway_fence (tx_id, outcome) VALUES ($1, 'commit')", string(id)); err != nil {
				return err
			}
			_, err = conn.Do(method, []byte("/tx/"+string(id)+suffix), body, http.StatusOK)
			return err
		}, err
	})
}

func fenceRecheckSuite(s *site) error {
	sh := s.opts.shape()
	finishing := func(name, title, method, suffix string, body []byte) trial {
		return row{name: name, title: title, start: func(s *site) (*system, error) {
			f, err := startFenced(s)
			if err != nil {
				return nil, err
			}
			return f.systemFedBy(func(_ *gateway, l *load) error { return f.produceThen(l, method, suffix, body) }), nil
		}}.trial(sh)
	}
	results, err := s.compare("A half, a fence row in PostgreSQL, and then: "+sh.String(), []trial{
		finishing("put", "`PUT /tx/{id}`", http.MethodPut, "", commitBody),
		finishing("recheck", "`POST /tx/{id}/recheck`", http.MethodPost, "/recheck", nil),
	}, loadColumns)
	if err != nil {
		return err
	}
	printTargets(report.AtLeast("Finishing by recheck / by PUT", results.Ratio("recheck", "put", throughput), 0.8))
	return nil
}

func fenceRelaySuite(s *site) error {
	sh := s.opts.shape()
	results, err := s.compare(fmt.Sprintf("Relaying %s carried rows from PostgreSQL: %s", whole(s.opts.Carried), sh), []trial{
		batchRow.trial(sh), {"relay", "The fence's relay", relayBacklog},
	}, rateColumns)
	if err != nil {
		return err
	}
	printTargets(report.AtLeast("Relay / `/batch`", results.Ratio("relay", batchRow.name, throughput), 0.5))
	return nil
}

// relayBacklog writes the rows in one transaction, and times them from its commit.
func relayBacklog(s *site) (report.Figures, error) {
	f, err := startFenced(s)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(s.ctx, f.database)
	if err != nil {
		return nil, err
	}
	defer conn.Close(s.ctx)
	tx, err := conn.Begin(s.ctx)
	if err != nil {
		return nil, err
	}
	progress("carrying %d rows", s.opts.Carried)
	sh := s.opts.shape().withTopics()
	sh.ids = false // the row has it
	halves := load{shape: sh, topicList: sh.topicNames()}
	if _, err := tx.CopyFrom(s.ctx, pgx.Identifier{"halfway_fence"}, []string{"tx_id", "outcome", "half"}, pgx.CopyFromSlice(s.opts.Carried, func(seq int) ([]any, error) {
		return []any{string(appendRandomID(nil)), "commit", string(halves.appendHalf(nil, uint64(seq)))}, nil
	})); err != nil {
		return nil, err
	}
	if err := runSQL(s.ctx, f.database, "CHECKPOINT"); err != nil { // a real outage's rows reach the disk long before it ends
		return nil, err
	}
	return f.system().consumeStored(s, sh, s.opts.Carried, func(l *load) error {
		return cmp.Or(f.consumeBySocket(l), tx.Commit(s.ctx))
	})
}

func fenceIdleSuite(s *site) error {
	f, err := startFenced(s)
	if err != nil {
		return err
	}
	progress("inserting %d rows", s.opts.FenceRows)
	for _, statement := range []string{
		fmt.Sprintf(`INSERT INTO halfway_fence (tx_id, outcome) SELECT lpad(n::text, 26, '0'), 'commit' FROM generate_series(1, %d) AS n`, s.opts.FenceRows),
		"VACUUM ANALYZE halfway_fence", "CHECKPOINT", // or the server's own upkeep of these rows would be counted
	} {
		if err := runSQL(s.ctx, f.database, statement); err != nil {
			return err
		}
	}
	server, err := proc.Family(f.databasePID)
	if err != nil {
		return err
	}
	// The default is as long as the gap between two purges.
	duration, before := cmp.Or(s.opts.Duration, time.Minute), server.CPUSeconds()
	if err := sleep(s.ctx, duration); err != nil {
		return err
	}
	percent := 100 * (server.CPUSeconds() - before) / duration.Seconds()
	printTargets(report.Under(fmt.Sprintf("Percent of a core that PostgreSQL spends under an idle fence of %s rows", whole(s.opts.FenceRows)), percent, 1))
	return nil
}
