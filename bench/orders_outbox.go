package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// relayPoll is for rows that no nudge announced, as after a crash.
const relayPoll = 100 * time.Millisecond

// A relayedOutbox is an outbox table whose relay feeds NATS. The relay runs in the service, which
// nudges it after each commit: that has no polling delay, and unlike NOTIFY it makes no commits queue.
type relayedOutbox struct {
	shop  *shop
	nats  *natsPeer
	nudge chan struct{}
}

func ordersByOutbox(s *site, _ shape) (*system, error) {
	p, err := openShop(s)
	if err != nil {
		return nil, err
	}
	if err := p.run(s.ctx, outboxSchema); err != nil {
		return nil, err
	}
	n, err := startNATS(s, natsSynced)
	if err != nil {
		return nil, err
	}
	o := &relayedOutbox{shop: p, nats: n, nudge: make(chan struct{}, 1)}
	sys := n.system()
	sys.produce, sys.counters, sys.serverPIDs = o.produce, p.counters, append(sys.serverPIDs, p.pid)
	return sys, nil
}

func (o *relayedOutbox) produce(l *load) error {
	l.spawn(func() error { return o.relay(l) })
	return l.produce(l.producers, 1, func() (transact, error) {
		var row outboxEntry
		return func(t turn) error {
			err := o.shop.place(l, t, outboxInsert, row.values(l, t.first)...)
			select {
			case o.nudge <- struct{}{}:
			default:
			}
			return err
		}, nil
	})
}

// relay deletes a batch, publishes all of it at once, and commits when NATS has stored it.
func (o *relayedOutbox) relay(l *load) error {
	js, err := o.nats.connect(l)
	if err != nil {
		return err
	}
	// A deletion that a crash undoes is only published again, so its commit waits for no sync.
	conn, err := pgx.Connect(l.ctx, o.shop.url+relaySettings+"&synchronous_commit=off")
	if err != nil {
		return err
	}
	defer conn.Close(l.ctx)
	poll := time.NewTicker(relayPoll)
	defer poll.Stop()
	for {
		count, err := relayOnce(l.ctx, conn, js)
		if err != nil {
			return err
		}
		if count < relayBatch {
			select {
			case <-o.nudge:
			case <-poll.C:
			}
		}
	}
}

func relayOnce(ctx context.Context, conn *pgx.Conn, js jetstream.JetStream) (count int, err error) {
	var published []jetstream.PubAckFuture
	var statements pgx.Batch
	statements.Queue("BEGIN")
	statements.Queue(outboxTake+"tx_id, topic, key, body", relayBatch).Query(func(rows pgx.Rows) error {
		var id, key *string
		var topic string
		var body []byte
		_, err := pgx.ForEachRow(rows, []any{&id, &topic, &key, &body}, func() error {
			message := nats.NewMsg(commitSubject + topic)
			message.Data = body
			if id != nil {
				message.Header.Set(jetstream.MsgIDHeader, *id)
			}
			if key != nil {
				message.Header.Set(keyHeader, *key)
			}
			future, err := js.PublishMsgAsync(message)
			published = append(published, future)
			return err
		})
		return err
	})
	if err := conn.SendBatch(ctx, &statements).Close(); err != nil {
		return 0, err
	}
	for _, future := range published {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return 0, err
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
	_, err = conn.Exec(ctx, "COMMIT")
	return len(published), err
}
