package orders

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/peers"
	"github.com/halfway/halfway/bench/internal/site"
)

// relayPoll is for rows that no nudge announced, as after a crash.
const relayPoll = 100 * time.Millisecond

// A relayedOutbox is an outbox table whose relay feeds NATS. The relay runs in the service, which
// nudges it after each commit: that has no polling delay, and unlike NOTIFY it makes no commits queue.
type relayedOutbox struct {
	shop  *shop
	nats  *peers.NATS
	nudge chan struct{}
}

// ByOutbox starts the business database and a NATS that syncs each message.
func ByOutbox(s *site.Site, _ load.Shape) (*load.System, error) {
	p, err := openShop(s)
	if err != nil {
		return nil, err
	}
	if err := p.Run(s.Ctx, peers.OutboxSchema); err != nil {
		return nil, err
	}
	n, err := peers.StartNATS(s, peers.NATSSynced)
	if err != nil {
		return nil, err
	}
	o := &relayedOutbox{shop: p, nats: n, nudge: make(chan struct{}, 1)}
	sys := n.System()
	sys.Produce, sys.Counters, sys.ServerPIDs = o.produce, p.counters, append(sys.ServerPIDs, p.PID)
	return sys, nil
}

func (o *relayedOutbox) produce(l *load.Load) error {
	l.Spawn(func() error { return o.relay(l) })
	return l.Produce(l.Producers, 1, func() (load.Transact, error) {
		var row peers.OutboxEntry
		return func(t load.Turn) error {
			err := o.shop.place(l, t, peers.OutboxInsert, row.Values(l, t.First)...)
			select {
			case o.nudge <- struct{}{}:
			default:
			}
			return err
		}, nil
	})
}

// relay deletes a batch, publishes all of it at once, and commits when NATS has stored it.
func (o *relayedOutbox) relay(l *load.Load) error {
	js, err := o.nats.Connect(l)
	if err != nil {
		return err
	}
	// A deletion that a crash undoes is only published again, so its commit waits for no sync.
	conn, err := pgx.Connect(l.Ctx, o.shop.URL+peers.RelaySettings+"&synchronous_commit=off")
	if err != nil {
		return err
	}
	defer conn.Close(l.Ctx)
	poll := time.NewTicker(relayPoll)
	defer poll.Stop()
	for {
		count, err := relayOnce(l.Ctx, conn, js)
		if err != nil {
			return err
		}
		if count < peers.RelayBatch {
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
	statements.Queue(peers.OutboxTake+"tx_id, topic, key, body", peers.RelayBatch).Query(func(rows pgx.Rows) error {
		var id, key *string
		var topic string
		var body []byte
		_, err := pgx.ForEachRow(rows, []any{&id, &topic, &key, &body}, func() error {
			message := nats.NewMsg(peers.CommitSubject + topic)
			message.Data = body
			if id != nil {
				message.Header.Set(jetstream.MsgIDHeader, *id)
			}
			if key != nil {
				message.Header.Set(peers.KeyHeader, *key)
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
