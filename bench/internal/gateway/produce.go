package gateway

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/halfway/halfway/bench/internal/leanhttp"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	batchConnections = 8
	BatchProducers   = batchConnections * 100
	maxBatchSize     = 1000
	// maxBatchBytes keeps all the connections together near the 16 MiB of large requests that a gateway admits from one caller.
	maxBatchBytes = 2 << 20
)

var (
	halfPath   = []byte("/half")
	batchPath  = []byte("/batch")
	CommitBody = []byte(`{"decision":"commit"}`)

	txIDField    = []byte(`"txId":"`)
	statusOK     = []byte(`"status":200`)
	statusStored = []byte(`"status":201`)
)

// ProduceSingly gives each producer a connection, and each half and each commit a request.
func (e *Endpoint) ProduceSingly(l *load.Load) error {
	return e.ProduceAround(l, noLocalWork(l), http.MethodPut, "", CommitBody)
}

func noLocalWork(l *load.Load) func(load.Turn, string) error {
	return func(t load.Turn, _ string) error {
		l.Committing(t)
		return nil
	}
}

// ProduceAround sends a half, runs the local transaction, and finishes with a request to /tx/{id} and the suffix.
func (e *Endpoint) ProduceAround(l *load.Load, local func(t load.Turn, txID string) error, method, suffix string, body []byte) error {
	return l.Produce(l.Producers, 1, func() (load.Transact, error) {
		conn, err := e.Dial(l.Ctx)
		var half, path []byte
		return func(t load.Turn) error {
			half = AppendHalf(half[:0], l, t.First)
			reply, err := conn.Do(http.MethodPost, halfPath, half, http.StatusCreated)
			if err != nil {
				return err
			}
			id, _ := nextString(reply, txIDField)
			path = append(append(append(path[:0], "/tx/"...), id...), suffix...)
			if err := local(t, string(id)); err != nil {
				return err
			}
			_, err = conn.Do(method, path, body, http.StatusOK)
			return err
		}, err
	})
}

// ProduceInBatches has each connection send a call of halves, then a call of their decisions.
func (e *Endpoint) ProduceInBatches(l *load.Load) error {
	connections := min(batchConnections, l.Producers)
	size := min(l.Producers/connections, maxBatchSize, max(1, maxBatchBytes/l.BodyBytes))
	return l.Produce(connections, size, func() (load.Transact, error) {
		conn, err := e.Dial(l.Ctx)
		b := &batch{conn: conn}
		return func(t load.Turn) error {
			for seq := t.First; seq < t.End; seq++ {
				b.begin("half")
				b.body = append(AppendHalf(b.body, l, seq), '}')
			}
			halves, err := b.send(statusStored)
			if err != nil {
				return err
			}
			for seq := t.First; seq < t.End; seq++ {
				var id []byte
				id, halves = nextString(halves, txIDField)
				b.resolve(id, decide(l, seq))
			}
			l.Committing(t)
			_, err = b.send(statusOK)
			return err
		}, err
	})
}

// Fill stores total transactions as fast as it can, with no consumer.
func (g *Gateway) Fill(s *site.Site, sh load.Shape, total int) error {
	report.Progress("storing %s transactions", report.Whole(total))
	sh.Producers, sh.Total, sh.Rate = BatchProducers, uint64(total), 0
	l := load.New(s, sh)
	defer l.Close()
	l.Unconsumed = true
	return g.ProduceInBatches(l)
}

type batch struct {
	conn *leanhttp.Conn
	body []byte
	size int
}

// begin opens an operation. The caller appends its value and a closing brace.
func (b *batch) begin(operation string) {
	if b.size++; b.size == 1 {
		b.body = append(b.body[:0], `{"operations":[{"`...)
	} else {
		b.body = append(b.body, `,{"`...)
	}
	b.body = append(append(b.body, operation...), `":`...)
}

func (b *batch) resolve(id []byte, decision string) {
	if decision == "" {
		return
	}
	b.begin("resolve")
	b.body = append(append(append(b.body, `{"txId":"`...), id...), `","decision":"`...)
	b.body = append(append(b.body, decision...), `"}}`...)
}

// send fails unless every operation has the wanted status.
func (b *batch) send(status []byte) ([]byte, error) {
	size := b.size
	if size == 0 {
		return nil, nil
	}
	b.body, b.size = append(b.body, "]}"...), 0
	reply, err := b.conn.Do(http.MethodPost, batchPath, b.body, http.StatusOK)
	if err != nil {
		return nil, err
	}
	if good := bytes.Count(reply, status); good != size {
		problem := reply[max(0, bytes.Index(reply, []byte(`"problem"`))):]
		return nil, fmt.Errorf("only %d of a batch's %d results have %s: %.500s", good, size, status, problem)
	}
	return reply, nil
}

// AppendHalf appends the JSON of a half.
func AppendHalf(dst []byte, l *load.Load, seq uint64) []byte {
	dst = append(append(append(dst, `{"topic":"`...), l.Topic(seq)...), `",`...)
	if l.IDs {
		dst = append(load.AppendRandomID(append(dst, txIDField...)), `",`...)
	}
	if l.Keys {
		dst = append(load.AppendKey(append(dst, `"key":"`...), seq), `",`...)
	}
	if l.Fields != nil {
		dst = l.Fields(dst, seq)
	}
	if l.AsOrder {
		return append(l.AppendBody(append(dst, `"body":{"amount":150.25,"region":"eu","note":`...), seq), "}}"...)
	}
	return append(l.AppendBody(append(dst, `"body":`...), seq), '}')
}

func decide(l *load.Load, seq uint64) string {
	if l.Decision == nil {
		return "commit"
	}
	return l.Decision(seq)
}

// nextString finds the next value of a field in compact JSON, if that value needs no escapes.
func nextString(data, field []byte) (value, rest []byte) {
	_, rest, _ = bytes.Cut(data, field)
	value, rest, _ = bytes.Cut(rest, []byte(`"`))
	return value, rest
}
