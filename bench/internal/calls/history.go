package calls

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
)

const (
	historyBodyBytes = 1 << 10
	busyTopics       = 20
	busyProducers    = 7 // prime to the topics, so that every pair occurs
)

// storeHistory stores everyday transactions. One in a hundred more is parked, conflicting or dead,
// and these are the oldest, so that a search that scans has to scan it all.
func (st *stage) storeHistory() error {
	rare := load.Shape{BodyBytes: historyBodyBytes, Prefix: "rare-", Topics: 1}
	for _, store := range []func(load.Shape, int) error{st.storeDead, st.storeConflicts, st.storeParked} {
		if err := store(rare, st.size/100); err != nil {
			return err
		}
	}
	busy := load.Shape{BodyBytes: historyBodyBytes, Prefix: "busy-", Topics: busyTopics, Keys: true, IDs: true}
	busy.Fields = func(dst []byte, seq uint64) []byte {
		return fmt.Appendf(dst, `"producer":"service-%d",`, seq%busyProducers)
	}
	busy.Decision = func(uint64) string {
		switch percent := rand.N(100); {
		case percent < 85:
			return "commit"
		case percent < 95:
			return "rollback"
		default:
			return ""
		}
	}
	if err := st.putMany(busyProducers, "/producers/service-%d", gateway.Object{"checkAfter": "24h"}); err != nil {
		return err
	}
	if err := st.PutGroup(busy.TopicNames(), load.GroupName, gateway.Object{}); err != nil {
		return err
	}
	return st.Fill(st.site, busy, st.size)
}

// storeSettings adds idle things of every kind, in proportion to the history.
func (st *stage) storeSettings() error {
	return errors.Join(
		st.putMany(st.size/10, gateway.GroupPath("idle-%d", load.GroupName), gateway.Object{}),
		st.putMany(st.size/100, gateway.GroupPath(callsName, "idle-%d"), gateway.Object{}),
		st.putMany(st.size/100, "/producers/idle-%d", gateway.Object{}),
		st.putMany(st.size/1000, "/namespaces/idle-%d", gateway.Object{}),
		atOnce(st.size/100, func(i int) error {
			return st.Call(http.MethodPost, "/tokens", gateway.Object{"name": fmt.Sprint("idle-", i), "viewer": true}, nil)
		}),
	)
}

// storeFenceRows fills both fences' tables with rollbacks, which the gateway need not know of.
func (st *stage) storeFenceRows() error {
	const insert = "INSERT INTO %s_fence (tx_id, outcome) SELECT gen_random_uuid(), 'rollback' FROM generate_series(1, %d);"
	return st.shop.Run(st.site.Ctx, fmt.Sprintf(insert, "halfway", st.size)+fmt.Sprintf(insert, callsName, st.size)+"ANALYZE")
}

// putMany puts the same settings at count paths, each with its number in place of %d.
func (st *stage) putMany(count int, path string, settings gateway.Object) error {
	return atOnce(count, func(i int) error { return st.Call(http.MethodPut, fmt.Sprintf(path, i), settings, nil) })
}

func atOnce(count int, work func(int) error) error {
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(gateway.SetupConnections)
	for i := 0; i < count && failed.Err() == nil; i++ {
		workers.Go(func() error { return work(i) })
	}
	return workers.Wait()
}

// numbered gives transactions the ids name-0, name-1 and so on, and some more fields.
func numbered(name, fields string) func([]byte, uint64) []byte {
	return func(dst []byte, seq uint64) []byte { return fmt.Appendf(dst, `"txId":"%s-%d",%s`, name, seq, fields) }
}

func (st *stage) storeDead(sh load.Shape, count int) error {
	sh.Fields = numbered("dead", "")
	if err := st.Fill(st.site, sh, count); err != nil {
		return err
	}
	group := gateway.GroupPath(sh.TopicNames()[0], load.GroupName)
	for dead := 0; dead < count; {
		var pulled struct{ Messages []struct{ Receipt string } }
		if err := st.Call(http.MethodPost, group+"/pull", gateway.Object{}, &pulled); err != nil {
			return err
		}
		var receipts []string
		for _, message := range pulled.Messages {
			receipts = append(receipts, message.Receipt)
		}
		if err := st.Call(http.MethodPost, group+"/nack", gateway.Object{"receipts": receipts, "dead": true}, nil); err != nil {
			return err
		}
		dead += len(receipts)
	}
	return nil
}

func (st *stage) storeConflicts(sh load.Shape, count int) error {
	sh.Fields, sh.Decision = numbered("conflict", ""), func(uint64) string { return "rollback" }
	if err := st.Fill(st.site, sh, count); err != nil {
		return err
	}
	conn, err := st.Dial(st.site.Ctx)
	for i := 0; i < count && err == nil; i++ {
		_, err = conn.Do(http.MethodPut, fmt.Append(nil, "/tx/conflict-", i), gateway.CommitBody, http.StatusConflict)
	}
	return err
}

func (st *stage) storeParked(sh load.Shape, count int) error {
	const path = "/producers/stalled"
	settings := gateway.Object{"checkUrl": st.webhook, "checkAfter": "1ms", "checkMax": 1, "checkInterval": "24h"}
	if err := st.Call(http.MethodPut, path, settings, nil); err != nil {
		return err
	}
	sh.Fields, sh.Decision = numbered("parked", `"producer":"stalled",`), func(uint64) string { return "" }
	if err := st.Fill(st.site, sh, count); err != nil {
		return err
	}
	return st.site.Await(func() error {
		var producer struct{ Parked int }
		err := st.Call(http.MethodGet, path, nil, &producer)
		if err == nil && producer.Parked != count {
			return fmt.Errorf("%d of %d transactions are parked", producer.Parked, count)
		}
		return err
	})
}
