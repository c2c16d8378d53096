package broker

import (
	"slices"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/txn"
)

// RelayOperations makes a publish of each row, up to the first that is refused. Judge
// validates one, and holds it to the caller's rights.
func RelayOperations(sent api.FenceRows, judge func(*api.Operation) Operation) (operations []Operation) {
	for _, row := range sent.Rows {
		var half api.Half
		operation := Operation{Err: strictjson.Decode(row.Half, &half)}
		if half.TxID = &row.TxID; sent.Producer != "" && half.Producer == nil {
			half.Producer = &sent.Producer
		} else if sent.Producer != "" && *half.Producer != sent.Producer && operation.Err == nil {
			operation.Err = api.Invalidf("producer", "is %.130q, but the table is producer %q's: leave it out", *half.Producer, sent.Producer)
		}
		if operation.Err == nil {
			operation = judge(&api.Operation{Publish: &half})
		}
		if operations = append(operations, operation); operation.Err != nil {
			break
		}
		operation.Half.MarkRelayed()
	}
	return operations
}

// awaitRelays keeps a new half with an ordering key from overtaking a row that its producer
// committed while the gateway was away. Halves that arrive together share one look at the table.
func (b *Broker) awaitRelays(operations []Operation) {
	fences := b.fences()
	if len(fences) == 0 {
		return
	}
	var awaited map[*fence]*catchUp
	for i := range operations {
		half := operations[i].Half
		if !operations[i].bringsHalf() || half.Relayed() || fences[half.Producer] == nil || !half.Ordered() {
			continue
		}
		f := fences[half.Producer]
		if awaited[f] == nil {
			if awaited == nil {
				awaited = map[*fence]*catchUp{}
			}
			awaited[f] = b.awaitRelay(f)
		}
		if obstacle := awaited[f].obstacleTo(half); obstacle != "" {
			operations[i].Err = api.Problemf(api.CodeUnavailable,
				"this half could overtake an earlier one with its orderingKey, since %s: put it in the fence row's half column, or send it again", obstacle)
		}
	}
}

func (b *Broker) awaitRelay(f *fence) *catchUp {
	if _, silence := f.queue.latest(); f.runner == nil && silence > mostSilence {
		return &catchUp{failure: "'gateway fence' is not running"}
	}
	request := f.queue.requestCatchUp()
	select {
	case <-request.done:
		return request
	case <-time.After(catchUpWait):
	case <-b.serving.Done():
	}
	return &catchUp{failure: "it has not caught up"}
}

func (c *catchUp) obstacleTo(half *txn.Half) string {
	switch {
	case c.failure != "":
		return "the fence's relay is behind (" + api.Shorten(c.failure, api.MaxReasonBytes) + ")"
	case slices.ContainsFunc(c.held, func(held string) bool {
		topic, key, _ := strings.Cut(held, "/")
		return held == "*" || half.OrderedBy(topic, key)
	}):
		return "a fence row with that key cannot be published"
	}
	return ""
}
