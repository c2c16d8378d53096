package main

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
)

func startWithFence(s *site, args ...string) (f fencedGateway, db database, err error) {
	if db, err = startPostgres(s, "SELECT"); err == nil {
		f, err = startFenced(s, db, args...)
	}
	return f, db, err
}

func fenceRecheckSuite(s *site) error {
	sh := s.opts.shape(shortTime)
	finishing := func(name, title, method, suffix string, body []byte) trial {
		return row{name: name, title: title, start: func(s *site, sh shape) (*system, error) {
			f, db, err := startWithFence(s, retentionFlags(sh)...)
			if err != nil {
				return nil, err
			}
			pool, err := db.openPool(s.ctx, serviceConnections)
			return f.systemFedBy(func(l *load) error {
				return f.produceAround(l, func(t turn, txID string) error {
					l.committing(t)
					_, err := pool.Exec(l.ctx, fenceInsert, txID)
					return err
				}, method, suffix, body)
			}), err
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
	sh := s.opts.shape(shortTime)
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
	f, db, err := startWithFence(s)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(s.ctx, db.url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(s.ctx)
	tx, err := conn.Begin(s.ctx)
	if err != nil {
		return nil, err
	}
	progress("carrying %d rows", s.opts.Carried)
	sh := s.opts.shape(shortTime).withTopics()
	sh.ids = false // the row has it
	halves := load{shape: sh, topicList: sh.topicNames()}
	if _, err := tx.CopyFrom(s.ctx, pgx.Identifier{"halfway_fence"}, []string{"tx_id", "outcome", "half"}, pgx.CopyFromSlice(s.opts.Carried, func(seq int) ([]any, error) {
		return []any{string(appendRandomID(nil)), "commit", string(halves.appendHalf(nil, uint64(seq)))}, nil
	})); err != nil {
		return nil, err
	}
	if err := db.run(s.ctx, "CHECKPOINT"); err != nil { // a real outage's rows reach the disk long before it ends
		return nil, err
	}
	return f.system().consumeStored(s, sh, s.opts.Carried, func(l *load) error {
		return cmp.Or(f.consumeBySocket(l), tx.Commit(s.ctx))
	})
}

func fenceIdleSuite(s *site) error {
	_, db, err := startWithFence(s)
	if err != nil {
		return err
	}
	progress("inserting %d rows", s.opts.FenceRows)
	for _, statement := range []string{
		fmt.Sprintf(`INSERT INTO halfway_fence (tx_id, outcome) SELECT lpad(n::text, 26, '0'), 'commit' FROM generate_series(1, %d) AS n`, s.opts.FenceRows),
		"VACUUM ANALYZE halfway_fence", "CHECKPOINT", // or the server's own upkeep of these rows would be counted
	} {
		if err := db.run(s.ctx, statement); err != nil {
			return err
		}
	}
	server, err := proc.Family(db.pid)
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
