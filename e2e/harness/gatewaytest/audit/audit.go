// Package audit puts a mixed load on gateways, remembers what they acknowledged
// and what consumers saw, and then holds the gateways to that record. The load
// carries on through crashes and failovers, which are the caller's to cause.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/halfway/halfway/api"
)

// Group is the group that acknowledges the load's messages.
const Group = "audit"

// Config says where the load goes. A zero field takes its default.
type Config struct {
	// URLs are gateways with the same data. Each request goes to any of them.
	URLs []string
	// Token must be an admin's, if there is a login.
	Token string
	// Name opens the names of the topics and transactions, so that audits can
	// share a gateway. The default is "audit".
	Name string
	// Producers is how many requests are in flight. The default is 8.
	Producers int
	// LargeBody is the size of one body in eight. The default is 4 KiB.
	LargeBody int
	// Timeout bounds a request, and a socket's silence while it is owed an
	// answer. The default is 10 s.
	Timeout time.Duration
}

// Counts are totals of what was acknowledged or seen.
type Counts struct{ Halves, Commits, Rollbacks, Acks, Tailed int }

// Audit is a load and its record.
type Audit struct {
	config Config
	topics []string
	client *http.Client
	record record
}

// New creates the load's topics and group.
func New(ctx context.Context, config Config) (*Audit, error) {
	config.Name, config.Producers = cmp.Or(config.Name, "audit"), cmp.Or(config.Producers, 8)
	config.LargeBody, config.Timeout = cmp.Or(config.LargeBody, 4<<10), cmp.Or(config.Timeout, 10*time.Second)
	a := &Audit{
		config: config, topics: []string{config.Name + "-a", config.Name + "-b"},
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: config.Producers}, Timeout: config.Timeout},
		record: record{logs: map[string]*topicRecord{}, changed: make(chan struct{}, 1)},
	}
	// Broken sockets spend attempts, and must make no dead letter and no long wait.
	settings := api.GroupSettings{AckTimeout: new("5s"), RetryDelays: []string{"10ms"}, MaxAttempts: new(1000)}
	for _, topic := range a.topics {
		a.record.logs[topic] = &topicRecord{sightings: map[int64]*sighting{}, tailNext: 1}
		if err := a.insist(ctx, http.MethodPut, groupPath(topic), settings, nil); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Topics are those that the load writes to.
func (a *Audit) Topics() []string { return a.topics }

func groupPath(topic string) string { return "/topics/" + topic + "/groups/" + Group }

// Start runs the load until stop is called. It may be started again afterwards.
func (a *Audit) Start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for range a.config.Producers {
		running.Go(func() { repeat(ctx, a.produce) })
	}
	for _, topic := range a.topics {
		running.Go(func() { repeat(ctx, func() error { return a.consume(ctx, topic) }) })
		running.Go(func() { repeat(ctx, func() error { return a.tail(ctx, topic) }) })
	}
	return func() {
		cancel()
		running.Wait()
		a.client.CloseIdleConnections()
	}
}

// repeat takes steps until ctx is done. A step fails when a gateway is away.
func repeat(ctx context.Context, step func() error) {
	for ctx.Err() == nil {
		if step() != nil {
			pause(ctx)
		}
	}
}

func pause(ctx context.Context) {
	select {
	case <-time.After(20 * time.Millisecond):
	case <-ctx.Done():
	}
}

// Counts returns the totals so far.
func (a *Audit) Counts() Counts {
	a.record.Lock()
	defer a.record.Unlock()
	return a.record.counts
}

// Await returns once the running load has made so many more commits, acks and
// tailed messages, or has met a broken promise. One caller may wait at a time.
func (a *Audit) Await(ctx context.Context, more int) error {
	for before := a.Counts(); ; {
		now := a.Counts()
		if err := a.record.verdict(); err != nil || min(now.Commits-before.Commits, now.Acks-before.Acks, now.Tailed-before.Tailed) >= more {
			return err
		}
		select {
		case <-a.record.changed:
		case <-ctx.Done():
			return fmt.Errorf("the load went from %+v to only %+v: %w", before, now, ctx.Err())
		}
	}
}
