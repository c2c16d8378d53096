package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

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
	if err := sleep(s.ctx, compactionTime); err != nil {
		return err
	}
	var lines [][]string
	for _, route := range readRoutes {
		progress("GET %s", route)
		var reads [2]timer
		var items [2]string
		for i, g := range gateways {
			var err error
			if reads[i], items[i], err = newRead(s, g, route); err != nil {
				return err
			}
		}
		milliseconds, err := inTurn(reads[:], readsPerRound*s.opts.Rounds, slowReadTime)
		if err != nil {
			return err
		}
		small, large := milliseconds[0], milliseconds[1]
		lines = append(lines, []string{
			"`" + route + "`", report.Number(small, 2), report.Number(large, 2), items[0], items[1],
			report.Number(large/small, 2), report.Under(route, large/small, 2).Verdict(),
		})
	}
	small, large := whole(counts[0]), whole(counts[1])
	printTable(fmt.Sprintf("Reads with %s and %s transactions stored", small, large),
		[]string{"GET, median", "ms at " + small, "ms at " + large, "Items at " + small, "Items at " + large, "Ratio", "Under 2"}, lines)
	return nil
}

type page struct {
	Items      []json.RawMessage
	NextCursor string
}

// newRead makes a first call, to count the items: a short page is quick, and answers nothing.
func newRead(s *site, g *gateway, route string) (read timer, items string, err error) {
	if before, _, paged := strings.Cut(route, "{cursor}"); paged {
		var first page
		if err := g.call(http.MethodGet, "/tx", nil, &first); err != nil {
			return nil, "", err
		}
		route = before + url.QueryEscape(first.NextCursor)
	}
	conn, err := g.dial(s.ctx)
	if err != nil {
		return nil, "", err
	}
	path := []byte(route)
	reply, err := conn.Do(http.MethodGet, path, nil, http.StatusOK)
	var listed page
	if json.Unmarshal(reply, &listed) == nil && listed.Items != nil {
		if items = whole(len(listed.Items)); listed.NextCursor != "" {
			items += "+"
		}
	}
	return func() (time.Duration, error) {
		sent := now()
		_, err := conn.Do(http.MethodGet, path, nil, http.StatusOK)
		return now() - sent, err
	}, items, err
}
