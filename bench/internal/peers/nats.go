// Package peers starts and drives what the gateway is compared with.
package peers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	NATSSynced   = "sync_interval: always"
	NATSUnsynced = ""

	CommitSubject = "commit." // and the topic
	KeyHeader     = "Key"
)

// NATS publishes a small intent and then the body, which alone is delivered. That is the
// gateway's work: one body and one small record stored, and one delivery acknowledged.
type NATS struct {
	url      string
	pid      int
	consumer jetstream.Consumer
}

// NATSWith takes NATSSynced or NATSUnsynced.
func NATSWith(syncSetting string) func(*site.Site, load.Shape) (*load.System, error) {
	return func(s *site.Site, _ load.Shape) (*load.System, error) {
		n, err := StartNATS(s, syncSetting)
		if err != nil {
			return nil, err
		}
		return n.System(), nil
	}
}

// StartNATS builds and starts a server with JetStream on files.
func StartNATS(s *site.Site, syncSetting string) (*NATS, error) {
	binary, err := s.Build("nats-server", ".", "github.com/nats-io/nats-server/v2")
	if err != nil {
		return nil, err
	}
	address, err := site.FreeAddress()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(s.Dir, "nats.conf")
	settings := fmt.Appendf(nil, "listen: %q\nmax_payload: 8MB\njetstream {\nstore_dir: %q\n%s\n}\n", address, s.Dir, syncSetting)
	if err := os.WriteFile(config, settings, 0o600); err != nil {
		return nil, err
	}
	server, err := s.Start(exec.Command(binary, "--config", config), syscall.SIGKILL, site.Listening(address))
	if err != nil {
		return nil, err
	}
	return &NATS{url: "nats://" + address.String(), pid: server.PID()}, nil
}

// System has no stream until its consumer starts.
func (n *NATS) System() *load.System {
	return &load.System{Consume: n.consume, Produce: n.produce, Unacked: n.unacked, ServerPIDs: []int{n.pid}, Expires: true}
}

// Connect opens a connection that ends with the load.
func (n *NATS) Connect(l *load.Load) (jetstream.JetStream, error) {
	conn, err := nats.Connect(n.url, nats.NoReconnect(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.Fail(err) }))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(l.Ctx, conn.Close)
	return jetstream.New(conn)
}

func (n *NATS) consume(l *load.Load) error {
	js, err := n.Connect(l)
	if err != nil {
		return err
	}
	stream, err := js.CreateStream(l.Ctx, jetstream.StreamConfig{
		Name: load.GroupName, Subjects: []string{"half", CommitSubject + "*"}, Storage: jetstream.FileStorage,
		MaxAge: l.Retention, // which also bounds how long it remembers ids
	})
	if err != nil {
		return err
	}
	n.consumer, err = stream.CreateConsumer(l.Ctx, jetstream.ConsumerConfig{
		Durable: load.GroupName, FilterSubject: CommitSubject + "*", AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: l.Window,
	})
	if err != nil {
		return err
	}
	consuming, err := n.consumer.Consume(func(message jetstream.Msg) {
		err := l.Receive(message.Data())
		if err == nil {
			err = message.Ack()
		}
		if err != nil {
			l.Fail(err)
		}
	}, jetstream.PullMaxMessages(l.Window))
	if err != nil {
		return err
	}
	context.AfterFunc(l.Ctx, consuming.Stop)
	return nil
}

// produce shares one connection, as NATS advises: its client then merges the producers' writes.
func (n *NATS) produce(l *load.Load) error {
	js, err := n.Connect(l)
	if err != nil {
		return err
	}
	// With a deadline of ours, the client does not make a timer for each publish.
	ctx, cancel := context.WithTimeout(l.Ctx, load.LongestLatency+l.Duration)
	defer cancel()
	subjects := make([]string, l.Topics)
	for i, topic := range l.TopicList {
		subjects[i] = CommitSubject + topic
	}
	return l.Produce(l.Producers, 1, func() (load.Transact, error) {
		half, commit := nats.NewMsg("half"), nats.NewMsg("")
		return func(t load.Turn) error {
			half.Data = load.AppendHex(half.Data[:0], t.First)
			if _, err := js.PublishMsg(ctx, half); err != nil {
				return err
			}
			commit.Subject, commit.Data = subjects[t.First%uint64(l.Topics)], l.AppendBody(commit.Data[:0], t.First)
			if l.IDs { // one id a transaction, as in the gateway, and on the message that must not repeat
				commit.Header.Set(jetstream.MsgIDHeader, string(load.AppendRandomID(nil)))
			}
			if l.Keys {
				commit.Header.Set(KeyHeader, string(load.AppendKey(nil, t.First)))
			}
			l.Committing(t)
			_, err := js.PublishMsg(ctx, commit)
			return err
		}, nil
	})
}

func (n *NATS) unacked(l *load.Load) (int64, error) {
	info, err := n.consumer.Info(l.Ctx)
	if err != nil {
		return 0, err
	}
	return int64(info.NumAckPending) + int64(info.NumPending), nil
}
