package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"

	"github.com/halfway/halfway/bench/internal/leanhttp"
)

const (
	batchConnections = 8
	batchProducers   = batchConnections * 100
	maxBatchSize     = 1000
	// maxBatchBytes keeps all the connections together near the 16 MiB of large requests that a gateway admits from one caller.
	maxBatchBytes = 2 << 20
)

var (
	halfPath   = []byte("/half")
	batchPath  = []byte("/batch")
	commitBody = []byte(`{"decision":"commit"}`)

	txIDField    = []byte(`"txId":"`)
	receiptField = []byte(`"receipt":"`)
	statusOK     = []byte(`"status":200`)
	statusStored = []byte(`"status":201`)
)

// dial opens a connection that closes when ctx ends.
func (e *endpoint) dial(ctx context.Context) (*leanhttp.Conn, error) {
	dial := new(net.Dialer).DialContext
	if e.url.Scheme == "https" {
		dial = (&tls.Dialer{Config: e.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", e.url.Host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return leanhttp.New(conn, e.url.Host, e.token), nil
}

// produceSingly gives each producer a connection, and each half and each commit a request.
func (e *endpoint) produceSingly(l *load) error {
	return l.produce(l.producers, 1, func() (transact, error) {
		conn, err := e.dial(l.ctx)
		var half, path []byte
		return func(t turn) error {
			half = l.appendHalf(half[:0], t.first)
			reply, err := conn.Do(http.MethodPost, halfPath, half, http.StatusCreated)
			if err != nil {
				return err
			}
			id, _ := nextString(reply, txIDField)
			path = append(append(path[:0], "/tx/"...), id...)
			l.committing(t)
			_, err = conn.Do(http.MethodPut, path, commitBody, http.StatusOK)
			return err
		}, err
	})
}

// produceInBatches has each connection send a call of halves, then a call of their decisions.
func (e *endpoint) produceInBatches(l *load) error {
	connections := min(batchConnections, l.producers)
	size := min(l.producers/connections, maxBatchSize, max(1, maxBatchBytes/l.bodyBytes))
	return l.produce(connections, size, func() (transact, error) {
		conn, err := e.dial(l.ctx)
		b := &batch{conn: conn}
		return func(t turn) error {
			for seq := t.first; seq < t.end; seq++ {
				b.begin("half")
				b.body = append(l.appendHalf(b.body, seq), '}')
			}
			halves, err := b.send(statusStored)
			if err != nil {
				return err
			}
			for seq := t.first; seq < t.end; seq++ {
				var id []byte
				id, halves = nextString(halves, txIDField)
				b.resolve(id, l.decide(seq))
			}
			l.committing(t)
			_, err = b.send(statusOK)
			return err
		}, err
	})
}

// fill stores total transactions as fast as it can, with no consumer.
func (g *gateway) fill(s *site, sh shape, total int) error {
	progress("storing %d transactions", total)
	sh.producers, sh.total, sh.rate = batchProducers, uint64(total), 0
	l := newLoad(s, sh)
	defer l.close()
	l.unconsumed = true
	return g.produceInBatches(l)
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

func (l *load) appendHalf(dst []byte, seq uint64) []byte {
	dst = append(append(append(dst, `{"topic":"`...), l.topic(seq)...), `",`...)
	if l.ids {
		dst = append(appendRandomID(append(dst, txIDField...)), `",`...)
	}
	if l.keys {
		dst = append(appendKey(append(dst, `"key":"`...), seq), `",`...)
	}
	if l.fields != nil {
		dst = l.fields(dst, seq)
	}
	if l.asOrder {
		return append(l.appendBody(append(dst, `"body":{"amount":150.25,"region":"eu","note":`...), seq), "}}"...)
	}
	return append(l.appendBody(append(dst, `"body":`...), seq), '}')
}

func (l *load) decide(seq uint64) string {
	if l.decision == nil {
		return "commit"
	}
	return l.decision(seq)
}

// nextString finds the next value of a field in compact JSON, if that value needs no escapes.
func nextString(data, field []byte) (value, rest []byte) {
	_, rest, _ = bytes.Cut(data, field)
	value, rest, _ = bytes.Cut(rest, []byte(`"`))
	return value, rest
}
