// Package queue keeps topic logs and the groups that consume them: leases,
// retries, ordering, dead letters and retention. It is a state machine that runs
// on the writer's goroutine, and holds references to messages, never their bodies.
package queue

import (
	"hash/fnv"
	"log/slog"
	"runtime"
	"time"

	"github.com/tidwall/btree"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Owner keeps the messages that the logs refer to.
type Owner interface {
	// WantRelease asks the batch for what Release will read.
	WantRelease(b *writer.Batch, message Ref)
	// Release is told that no log refers to the message any more.
	Release(b *writer.Batch, message Ref) error
}

// Config is what a Queue needs from its surroundings.
type Config struct {
	Epoch     string
	Retention time.Duration
	Owner     Owner
	// PushSink makes the sink of a push group, which must report each lease through Pushed. With none, nothing is pushed.
	PushSink func(Address) Sink
	Log      *slog.Logger
}

// Counters are totals since the start.
type Counters struct{ Deliveries, Acks, FilteredOut, Unjudged int64 }

// Queue is every topic and group.
type Queue struct {
	Counters
	Limits Limits
	// Judge serves the requests of filtered groups. It is called off the writer, and must not block.
	Judge  func(*Judgement)
	config Config

	topics    map[string]*topic
	names     btree.Set[string] // of the topics, so that a page of them needs no sort
	byID      map[uint64]*topic // includes deleted topics whose logs are still being removed
	reserved  map[string]int    // topics that only undecided halves name, and how many do
	groups    []*group          // of all topics, in no order
	reader    reader
	wakeTurns wakeTurns
	garbage   garbage
	lastID    uint64
	salt      uint64 // binds receipts to the epoch
	leases    uint32 // numbers the leases, starting anywhere so that a restart repeats none
	draining  bool
}

// Load reads the topics and groups, and starts their timers.
func Load(b *writer.Batch, config Config) (*Queue, error) {
	q := &Queue{
		Limits:   Limits{Topics: api.MaxTopics, Groups: api.MaxGroups, Line: 1024, Wakes: wakesPerCore * min(runtime.NumCPU(), runtime.GOMAXPROCS(0))},
		config:   config,
		reserved: map[string]int{},
		topics:   map[string]*topic{},
		byID:     map[uint64]*topic{},
		salt:     Hash(config.Epoch),
		leases:   uint32(b.Now() / int64(time.Microsecond)),
	}
	q.reader.start()
	var err error
	if q.lastID, err = record.GetNumber(b, record.LastIDKey); err != nil {
		return nil, err
	}
	if err := record.Each(b, record.Topic, func(pair store.Pair) error { return q.loadTopic(b, pair) }); err != nil {
		return nil, err
	}
	if err := record.Each(b, record.Group, func(pair store.Pair) error { return q.loadGroup(b, pair) }); err != nil {
		return nil, err
	}
	if err := record.Each(b, record.Push, q.loadPush); err != nil {
		return nil, err
	}
	for _, t := range q.byID {
		// A record from before unclaimed messages were tracked lists none.
		if t.groups.Len() == 0 && !t.tracksUnclaimed && t.First < t.Next {
			t.unclaimed.stretches = []stretch{{t.First, t.Next}}
		}
	}
	return q, q.garbage.load(b, config.Log)
}

// Drain makes the sockets that close from now on spend no attempt: the gateway
// is stopping, and that is not the message's fault.
func (q *Queue) Drain() { q.draining = true }

// Hash condenses an ordering key. Only the empty one gives zero. Two keys that
// collide merely take turns.
func Hash(key string) uint64 {
	if key == "" {
		return 0
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(key))
	return max(hash.Sum64(), 1)
}

func (q *Queue) newID(b *writer.Batch) uint64 {
	q.lastID++
	b.Put(record.LastIDKey, record.Number(q.lastID))
	return q.lastID
}

// Address names a group.
type Address struct{ Topic, Group string }

// Check refuses malformed names.
func (a Address) Check() error {
	if err := api.CheckName("topic", a.Topic); err != nil {
		return err
	}
	return api.CheckName("group", a.Group)
}

func (q *Queue) findTopic(name string) (*topic, error) {
	if t := q.topics[name]; t != nil {
		return t, nil
	}
	return nil, topicNotFound(name)
}

func (q *Queue) findGroup(address Address) (*group, error) {
	t, err := q.findTopic(address.Topic)
	if err != nil {
		return nil, err
	}
	if g, found := t.groups.Get(address.Group); found {
		return g, nil
	}
	return nil, api.Problemf(api.CodeGroupNotFound,
		"topic %q has no group %q: a group appears at its first pull, socket or PUT", address.Topic, address.Group)
}

func topicNotFound(name string) error {
	return api.Problemf(api.CodeTopicNotFound,
		"there is no topic %q: a topic appears at its first committed message, subscriber or PUT", name)
}
