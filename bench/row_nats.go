package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	natsSynced   = "sync_interval: always"
	natsUnsynced = ""

	commitSubject = "commit." // and the topic
	keyHeader     = "Key"
)

// natsPeer publishes a small intent and then the body, which alone is delivered. That is the
// gateway's work: one body and one small record stored, and one delivery acknowledged.
type natsPeer struct {
	url      string
	pid      int
	consumer jetstream.Consumer
}

func natsWith(syncSetting string) func(*site, shape) (*system, error) {
	return func(s *site, _ shape) (*system, error) {
		n, err := startNATS(s, syncSetting)
		if err != nil {
			return nil, err
		}
		return n.system(), nil
	}
}

func startNATS(s *site, syncSetting string) (*natsPeer, error) {
	binary, err := s.build("nats-server", ".", "github.com/nats-io/nats-server/v2")
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(s.dir, "nats.conf")
	settings := fmt.Appendf(nil, "listen: %q\nmax_payload: 8MB\njetstream {\nstore_dir: %q\n%s\n}\n", address, s.dir, syncSetting)
	if err := os.WriteFile(config, settings, 0o600); err != nil {
		return nil, err
	}
	server, err := s.start(exec.Command(binary, "--config", config), syscall.SIGKILL, listening(address))
	if err != nil {
		return nil, err
	}
	return &natsPeer{url: "nats://" + address.String(), pid: server.PID()}, nil
}

func (n *natsPeer) system() *system {
	return &system{consume: n.consume, produce: n.produce, unacked: n.unacked, serverPIDs: []int{n.pid}, expires: true}
}

func (n *natsPeer) connect(l *load) (jetstream.JetStream, error) {
	conn, err := nats.Connect(n.url, nats.NoReconnect(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.fail(err) }))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(l.ctx, conn.Close)
	return jetstream.New(conn)
}

func (n *natsPeer) consume(l *load) error {
	js, err := n.connect(l)
	if err != nil {
		return err
	}
	stream, err := js.CreateStream(l.ctx, jetstream.StreamConfig{
		Name: groupName, Subjects: []string{"half", commitSubject + "*"}, Storage: jetstream.FileStorage,
		MaxAge: l.retention, // which also bounds how long it remembers ids
	})
	if err != nil {
		return err
	}
	n.consumer, err = stream.CreateConsumer(l.ctx, jetstream.ConsumerConfig{
		Durable: groupName, FilterSubject: commitSubject + "*", AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: l.window,
	})
	if err != nil {
		return err
	}
	consuming, err := n.consumer.Consume(func(message jetstream.Msg) {
		err := l.receive(message.Data())
		if err == nil {
			err = message.Ack()
		}
		if err != nil {
			l.fail(err)
		}
	}, jetstream.PullMaxMessages(l.window))
	if err != nil {
		return err
	}
	context.AfterFunc(l.ctx, consuming.Stop)
	return nil
}

// produce shares one connection, as NATS advises: its client then merges the producers' writes.
func (n *natsPeer) produce(l *load) error {
	js, err := n.connect(l)
	if err != nil {
		return err
	}
	// With a deadline of ours, the client does not make a timer for each publish.
	ctx, cancel := context.WithTimeout(l.ctx, longestLatency+l.duration)
	defer cancel()
	subjects := make([]string, l.topics)
	for i, topic := range l.topicList {
		subjects[i] = commitSubject + topic
	}
	return l.produce(l.producers, 1, func() (transact, error) {
		half, commit := nats.NewMsg("half"), nats.NewMsg("")
		return func(t turn) error {
			half.Data = appendHex(half.Data[:0], t.first)
			if _, err := js.PublishMsg(ctx, half); err != nil {
				return err
			}
			commit.Subject, commit.Data = subjects[t.first%uint64(l.topics)], l.appendBody(commit.Data[:0], t.first)
			if l.ids { // one id a transaction, as in the gateway, and on the message that must not repeat
				commit.Header.Set(jetstream.MsgIDHeader, string(appendRandomID(nil)))
			}
			if l.keys {
				commit.Header.Set(keyHeader, string(appendKey(nil, t.first)))
			}
			l.committing(t)
			_, err := js.PublishMsg(ctx, commit)
			return err
		}, nil
	})
}

func (n *natsPeer) unacked(l *load) (int64, error) {
	info, err := n.consumer.Info(l.ctx)
	if err != nil {
		return 0, err
	}
	return int64(info.NumAckPending) + int64(info.NumPending), nil
}
