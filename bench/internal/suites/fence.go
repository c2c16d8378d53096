package suites

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/postgres"
	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

func startWithFence(s *site.Site, args ...string) (f gateway.Fenced, db postgres.Database, err error) {
	if db, err = postgres.Start(s, "SELECT"); err == nil {
		f, err = gateway.StartFenced(s, "default", db, args...)
	}
	return f, db, err
}

func fenceRecheckSuite(s *site.Site) error {
	sh := load.NewShape(s.Options, shortTime)
	finishing := func(name, title, method, suffix string, body []byte) trial {
		return row{name: name, title: title, start: func(s *site.Site, sh load.Shape) (*load.System, error) {
			f, db, err := startWithFence(s, gateway.RetentionFlags(sh)...)
			if err != nil {
				return nil, err
			}
			pool, err := db.OpenPool(s.Ctx, postgres.ServiceConnections)
			return f.SystemFedBy(func(l *load.Load) error {
				return f.ProduceAround(l, func(t load.Turn, txID string) error {
					l.Committing(t)
					_, err := pool.Exec(l.Ctx, gateway.FenceInsert, txID)
					return err
				}, method, suffix, body)
			}), err
		}}.trial(sh)
	}
	results, err := compare(s, "A half, a fence row in PostgreSQL, and then: "+sh.String(), []trial{
		finishing("put", "`PUT /tx/{id}`", http.MethodPut, "", gateway.CommitBody),
		finishing("recheck", "`POST /tx/{id}/recheck`", http.MethodPost, "/recheck", nil),
	}, load.LoadColumns)
	if err != nil {
		return err
	}
	report.PrintTargets(report.AtLeast("Finishing by recheck / by PUT", results.Ratio("recheck", "put", load.Throughput), 0.8))
	return nil
}

func fenceRelaySuite(s *site.Site) error {
	sh := load.NewShape(s.Options, shortTime)
	results, err := compare(s, fmt.Sprintf("Relaying %s carried rows from PostgreSQL: %s", report.Whole(s.Options.Carried), sh), []trial{
		batchRow.trial(sh), {"relay", "The fence's relay", relayBacklog},
	}, load.RateColumns)
	if err != nil {
		return err
	}
	report.PrintTargets(report.AtLeast("Relay / `/batch`", results.Ratio("relay", batchRow.name, load.Throughput), 0.5))
	return nil
}

// relayBacklog writes the rows in one transaction, and times them from its commit.
func relayBacklog(s *site.Site) (report.Figures, error) {
	f, db, err := startWithFence(s)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(s.Ctx, db.URL)
	if err != nil {
		return nil, err
	}
	defer conn.Close(s.Ctx)
	tx, err := conn.Begin(s.Ctx)
	if err != nil {
		return nil, err
	}
	report.Progress("carrying %d rows", s.Options.Carried)
	sh := load.NewShape(s.Options, shortTime).WithTopics()
	sh.IDs = false // the row has it
	halves := &load.Load{Shape: sh, TopicList: sh.TopicNames()}
	if _, err := tx.CopyFrom(s.Ctx, pgx.Identifier{"halfway_fence"}, []string{"tx_id", "outcome", "half"}, pgx.CopyFromSlice(s.Options.Carried, func(seq int) ([]any, error) {
		return []any{string(load.AppendRandomID(nil)), "commit", string(gateway.AppendHalf(nil, halves, uint64(seq)))}, nil
	})); err != nil {
		return nil, err
	}
	if err := db.Run(s.Ctx, "CHECKPOINT"); err != nil { // a real outage's rows reach the disk long before it ends
		return nil, err
	}
	return f.System().ConsumeStored(s, sh, s.Options.Carried, func(l *load.Load) error {
		return cmp.Or(f.ConsumeBySocket(l), tx.Commit(s.Ctx))
	})
}

func fenceIdleSuite(s *site.Site) error {
	_, db, err := startWithFence(s)
	if err != nil {
		return err
	}
	report.Progress("inserting %d rows", s.Options.FenceRows)
	for _, statement := range []string{
		fmt.Sprintf(`INSERT INTO halfway_fence (tx_id, outcome) SELECT lpad(n::text, 26, '0'), 'commit' FROM generate_series(1, %d) AS n`, s.Options.FenceRows),
		"VACUUM ANALYZE halfway_fence", "CHECKPOINT", // or the server's own upkeep of these rows would be counted
	} {
		if err := db.Run(s.Ctx, statement); err != nil {
			return err
		}
	}
	server, err := proc.Family(db.PID)
	if err != nil {
		return err
	}
	// The default is as long as the gap between two purges.
	duration, before := cmp.Or(s.Options.Duration, time.Minute), server.CPUSeconds()
	if err := site.Sleep(s.Ctx, duration); err != nil {
		return err
	}
	percent := 100 * (server.CPUSeconds() - before) / duration.Seconds()
	report.PrintTargets(report.Under(fmt.Sprintf("Percent of a core that PostgreSQL spends under an idle fence of %s rows", report.Whole(s.Options.FenceRows)), percent, 1))
	return nil
}
