package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"
)

const (
	historyTopics    = 20
	historyProducers = 7 // prime to the topics, so that every pair occurs
	rareCases        = 150
	// compactionTime lets a restarted gateway finish its compaction before it is timed.
	compactionTime = 5 * time.Second
)

// storeHistory starts a gateway that holds count everyday transactions. The parked, conflicting
// and dead ones are few, and older than the rest, so that a search that scans has to scan it all.
func storeHistory(s *site, count int, args ...string) (*gateway, error) {
	g, err := startGateway(s, args...)
	if err != nil {
		return nil, err
	}
	rare := s.opts.shape(shortTime)
	rare.prefix, rare.topics, rare.keys, rare.ids = "rare-", 1, false, false
	for _, store := range []func(*site, *gateway, shape) error{storeDead, storeConflicts, storeParked} {
		if err := store(s, g, rare); err != nil {
			return nil, err
		}
	}
	for i := range historyProducers {
		if err := g.call(http.MethodPut, fmt.Sprint("/producers/service-", i), object{"checkAfter": "24h"}, nil); err != nil {
			return nil, err
		}
	}
	busy := s.opts.shape(shortTime)
	busy.prefix, busy.topics, busy.keys = "busy-", historyTopics, true
	busy.fields = func(dst []byte, seq uint64) []byte {
		return fmt.Appendf(dst, `"producer":"service-%d",`, seq%historyProducers)
	}
	busy.decision = func(uint64) string {
		switch percent := rand.N(100); {
		case percent < 85:
			return "commit"
		case percent < 95:
			return "rollback"
		default:
			return ""
		}
	}
	if err := g.putGroup(busy.topicNames(), groupName, object{}); err != nil {
		return nil, err
	}
	if err := g.fill(s, busy, count); err != nil {
		return nil, err
	}
	// Otherwise a small history would be read from memory, and a large one from the store.
	return g, g.restart()
}

// numbered gives transactions the ids name-0, name-1 and so on, and some more fields.
func numbered(name, fields string) func([]byte, uint64) []byte {
	return func(dst []byte, seq uint64) []byte { return fmt.Appendf(dst, `"txId":"%s-%d",%s`, name, seq, fields) }
}

func storeDead(s *site, g *gateway, sh shape) error {
	sh.fields = numbered("dead", "")
	if err := g.fill(s, sh, rareCases); err != nil {
		return err
	}
	group := groupPath(sh.topicNames()[0], groupName)
	for dead := 0; dead < rareCases; {
		var pulled struct{ Messages []struct{ Receipt string } }
		if err := g.call(http.MethodPost, group+"/pull", object{}, &pulled); err != nil {
			return err
		}
		var receipts []string
		for _, message := range pulled.Messages {
			receipts = append(receipts, message.Receipt)
		}
		if err := g.call(http.MethodPost, group+"/nack", object{"receipts": receipts, "dead": true}, nil); err != nil {
			return err
		}
		dead += len(receipts)
	}
	return nil
}

func storeConflicts(s *site, g *gateway, sh shape) error {
	sh.fields, sh.decision = numbered("conflict", ""), func(uint64) string { return "rollback" }
	if err := g.fill(s, sh, rareCases); err != nil {
		return err
	}
	conn, err := g.dial(s.ctx)
	for i := 0; i < rareCases && err == nil; i++ {
		_, err = conn.Do(http.MethodPut, fmt.Append(nil, "/tx/conflict-", i), commitBody, http.StatusConflict)
	}
	return err
}

func storeParked(s *site, g *gateway, sh shape) error {
	endpoint := checkEndpoint("unknown")
	defer endpoint.Close()
	const path = "/producers/stalled"
	settings := object{"checkUrl": endpoint.URL, "checkAfter": "1ms", "checkMax": 1, "checkInterval": "24h"}
	if err := g.call(http.MethodPut, path, settings, nil); err != nil {
		return err
	}
	sh.fields, sh.decision = numbered("parked", `"producer":"stalled",`), undecided
	if err := g.fill(s, sh, rareCases); err != nil {
		return err
	}
	return s.await(func() error {
		var producer struct{ Parked int }
		err := g.call(http.MethodGet, path, nil, &producer)
		if err == nil && producer.Parked != rareCases {
			return fmt.Errorf("%d of %d transactions are parked", producer.Parked, rareCases)
		}
		return err
	})
}

func undecided(uint64) string { return "" }

// checkEndpoint gives one answer to every check. The caller must close it.
func checkEndpoint(decision string) *httptest.Server {
	answer := fmt.Appendf(nil, `{"decision":%q}`, decision)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			_, _ = w.Write(answer)
		}
	}))
}
