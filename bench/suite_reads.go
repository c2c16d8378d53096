package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/halfway/halfway/bench/internal/leanhttp"
	"github.com/halfway/halfway/bench/internal/report"
)

const (
	readsPerRound = 15
	slowReadTime  = 2 * time.Second // a route that has taken this long gets no more calls
)

// readRoutes name what storeHistory makes. {cursor} stands for the first page's nextCursor.
var readRoutes = []string{
	"/tx",
	"/tx?cursor={cursor}",
	"/tx?state=committed",
	"/tx?state=rolled_back",
	"/tx?state=pending",
	"/tx?state=parked",
	"/tx?overdue=true",
	"/tx?conflict=true",
	"/tx?producer=service-3",
	"/tx?producer=stalled",
	"/tx?topic=busy-3",
	"/tx?topic=rare-0",
	"/tx?key=order-17",
	"/tx?key=no-such-order",
	"/tx?state=committed&topic=busy-3",
	"/tx?state=committed&producer=service-3",
	"/tx?state=rolled_back&topic=rare-0",
	"/tx?state=parked&topic=busy-3",
	"/tx?producer=service-3&topic=rare-0",
	"/tx/conflict-17",
	"/tx/dead-17",
	"/tx/parked-17",
	"/producers",
	"/producers/service-3",
	"/topics",
	"/topics/busy-3",
	"/topics/busy-3/messages?from=earliest",
	"/topics/busy-3/messages?from=200",
	"/topics/busy-3/messages?from=2000-01-01T00:00:00Z",
	"/groups",
	"/topics/busy-3/groups",
	"/topics/busy-3/groups/" + groupName,
	"/topics/rare-0/groups/" + groupName + "/dead",
	"/stats",
	"/metrics",
}

func readsSuite(s *site) error {
	counts := [2]int{s.opts.Stored / 100, s.opts.Stored}
	var gateways [2]*gateway
	for i, count := range counts {
		var err error
		if gateways[i], err = storeHistory(s, count); err != nil {
			return err
		}
	}
	var lines [][]string
	for _, route := range readRoutes {
		progress("GET %s", route)
		reads, err := timeRoute(s, gateways, route)
		if err != nil {
			return err
		}
		small, large := report.Median(reads[0].milliseconds), report.Median(reads[1].milliseconds)
		lines = append(lines, []string{
			"`" + route + "`", report.Number(small, 2), report.Number(large, 2), reads[0].items, reads[1].items,
			report.Number(large/small, 2), report.Under(route, large/small, 2).Verdict(),
		})
	}
	small, large := whole(counts[0]), whole(counts[1])
	printTable(fmt.Sprintf("Reads with %s and %s transactions stored", small, large),
		[]string{"GET, median", "ms at " + small, "ms at " + large, "Items at " + small, "Items at " + large, "Ratio", "Under 2"}, lines)
	return nil
}

// A read is one route on one gateway.
type read struct {
	conn         *leanhttp.Conn
	path         []byte
	milliseconds []float64
	items        string // shown, since a short page is quick and answers nothing
}

type page struct {
	Items      []json.RawMessage
	NextCursor string
}

// timeRoute calls the two gateways in turn, and swaps which goes first.
func timeRoute(s *site, gateways [2]*gateway, route string) (reads [2]read, err error) {
	for i, g := range gateways {
		if reads[i], err = newRead(s, g, route); err != nil {
			return reads, err
		}
	}
	for call, began := 0, now(); call < readsPerRound*s.opts.Rounds && now()-began < slowReadTime; call++ {
		for i := range reads {
			r, sent := &reads[(call+i)%len(reads)], now()
			if _, err := r.conn.Do(http.MethodGet, r.path, nil, http.StatusOK); err != nil {
				return reads, err
			}
			r.milliseconds = append(r.milliseconds, (now()-sent).Seconds()*1000)
		}
	}
	return reads, nil
}

// newRead makes the first call, which is not timed.
func newRead(s *site, g *gateway, route string) (r read, err error) {
	if before, _, paged := strings.Cut(route, "{cursor}"); paged {
		var first page
		if err := g.call(http.MethodGet, "/tx", nil, &first); err != nil {
			return r, err
		}
		route = before + url.QueryEscape(first.NextCursor)
	}
	if r.conn, err = g.dial(s.ctx); err != nil {
		return r, err
	}
	r.path = []byte(route)
	reply, err := r.conn.Do(http.MethodGet, r.path, nil, http.StatusOK)
	var listed page
	if json.Unmarshal(reply, &listed) == nil && listed.Items != nil {
		if r.items = whole(len(listed.Items)); listed.NextCursor != "" {
			r.items += "+"
		}
	}
	return r, err
}
