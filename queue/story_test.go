package queue_test

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	topic       = "orders"
	retention   = time.Minute
	messageSize = 100
)

// story is a queue with one topic, on a fake clock and a store in memory.
type story struct {
	t        *testing.T
	disk     store.Store
	writer   *writer.Writer
	queue    *queue.Queue
	tags     []string // of each message so far
	topicID  uint64
	receipts map[string]string // the latest, by "group offset"
}

// tell runs a script. Each line is a command of story.run, and after "->" the
// answer to expect. Messages go by their offsets.
func tell(t *testing.T, script string) {
	t.Helper()
	withStory(t, memstore.New(), func(s *story) { s.tell(script) })
}

func withStory(t *testing.T, disk store.Store, test func(*story)) {
	synctest.Test(t, func(t *testing.T) {
		s := &story{t: t, disk: disk, receipts: map[string]string{}}
		s.open()
		defer func() { require.NoError(t, s.writer.Close()) }()
		test(s)
	})
}

func (s *story) tell(script string) {
	for line := range strings.Lines(script) {
		command, want, checked := strings.Cut(line, "->")
		verb, rest, _ := strings.Cut(strings.TrimSpace(command), " ")
		if verb == "" || verb == "#" {
			continue
		}
		got, err := s.run(verb, strings.TrimSpace(rest))
		if problem, ok := errors.AsType[*api.Problem](err); ok && checked {
			got, err = strings.TrimSpace("refused "+problem.Field), nil
		}
		require.NoError(s.t, err, line)
		if checked {
			require.Equal(s.t, strings.TrimSpace(want), got, line)
		}
		synctest.Wait()
	}
}

func (s *story) run(verb, rest string) (string, error) {
	name, argument, _ := strings.Cut(rest, " ")
	address := queue.Address{Topic: topic, Group: name}
	switch verb {
	case "publish": // a message for each tag; "a*3" is three
		return "", s.publish(strings.Fields(rest))
	case "topic", "preview": // with settings, or without to look
		return s.topic(verb, rest)
	case "group": // NAME SETTINGS
		return s.putGroup(address, argument)
	case "delete": // NAME
		return "", s.do(func(b *writer.Batch) error { return s.queue.DeleteGroup(b, address) })
	case "pull": // NAME [MOST]
		return s.pull(address, number(cmp.Or(argument, "10000")))
	case "ack", "bury": // NAME OFFSETS
		return "", s.settle(address, verb, offsets(argument))
	case "redrive", "discard": // NAME: all its dead letters
		redrive := queue.Redrive{Address: address, All: true, Discard: verb == "discard"}
		return "", s.steps(func(b *writer.Batch) (bool, error) { return s.queue.Redrive(b, &redrive) })
	case "seek": // NAME POSITION; the clock starts at 2000-01-01T00:00:00Z
		to, err := queue.ParsePosition(&argument, queue.Earliest)
		require.NoError(s.t, err)
		seek := queue.Seek{Address: address, To: to}
		err = s.steps(func(b *writer.Batch) (bool, error) { return s.queue.Seek(b, &seek) })
		return fmt.Sprintf("lag=%d dead=%d", seek.Result.Lag, seek.Result.Dead), err
	case "standings": // NAME: of every message
		return s.standings(name)
	case "history": // how many records it takes
		return strconv.Itoa(s.count(record.Pass, record.Discard, record.Claimed, record.Unsettled)), nil
	case "wait":
		duration, err := time.ParseDuration(rest)
		time.Sleep(duration)
		return "", err
	case "restart":
		err := s.writer.Close()
		s.open()
		return "", err
	}
	return "", fmt.Errorf("no command is named %q", verb)
}

func (s *story) WantRelease(*writer.Batch, queue.Ref)   {}
func (s *story) Release(*writer.Batch, queue.Ref) error { return nil }

func (s *story) open() {
	s.writer = writer.Start(s.disk, nil)
	require.NoError(s.t, s.do(func(b *writer.Batch) (err error) {
		s.queue, err = queue.Load(b, queue.Config{Epoch: "e", Retention: retention, Owner: s, Log: slog.New(slog.DiscardHandler)})
		return err
	}))
}

func (s *story) steps(step func(*writer.Batch) (bool, error)) (err error) {
	require.NoError(s.t, s.writer.Do(writer.Command{Run: func(b *writer.Batch) (done bool) {
		done, err = step(b)
		return done
	}}))
	return err
}

func (s *story) do(command func(*writer.Batch) error) error {
	return s.steps(func(b *writer.Batch) (bool, error) { return true, command(b) })
}

func (s *story) count(prefixes ...string) (count int) {
	for _, prefix := range prefixes {
		require.NoError(s.t, record.Each(s.disk, prefix, func(store.Pair) error { count++; return nil }))
	}
	return count
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}

// offsets reads "1 3-5".
func offsets(text string) (all []int) {
	for word := range strings.FieldsSeq(text) {
		first, last, _ := strings.Cut(word, "-")
		for offset := number(first); offset <= number(cmp.Or(last, first)); offset++ {
			all = append(all, offset)
		}
	}
	return all
}

func (s *story) publish(words []string) error {
	next := len(s.tags)
	for _, word := range words {
		tag, count, _ := strings.Cut(word, "*")
		for range number(cmp.Or(count, "1")) {
			s.tags = append(s.tags, tag)
		}
	}
	return s.steps(func(b *writer.Batch) (bool, error) {
		for ; next < len(s.tags) && !b.Full(); next++ {
			s.topicID = s.queue.Append(b, topic, queue.Entry{Size: messageSize, JoinedAt: b.Stamp(), Tag: s.tags[next]}).Topic
		}
		return next == len(s.tags), nil
	})
}

func (s *story) topic(verb, sent string) (string, error) {
	var fields api.TopicSettings
	require.NoError(s.t, json.Unmarshal([]byte(cmp.Or(sent, "{}")), &fields))
	settings, err := queue.ParseTopicSettings(fields)
	require.NoError(s.t, err)
	if verb == "preview" {
		preview := queue.Preview{Topic: topic, Settings: settings}
		err = s.steps(func(b *writer.Batch) (bool, error) { return s.queue.Preview(b, &preview) })
		return fmt.Sprintf("messages=%d bytes=%d", preview.Result.WouldRemove.Messages, preview.Result.WouldRemove.Bytes), err
	}
	var shown api.Topic
	err = s.do(func(b *writer.Batch) (err error) {
		if sent == "" {
			shown, err = s.queue.Topic(topic)
		} else {
			shown, err = s.queue.PutTopic(b, topic, settings)
		}
		return err
	})
	return fmt.Sprintf("messages=%d unclaimed=%d", shown.Messages, shown.Unclaimed), err
}

func (s *story) putGroup(address queue.Address, sent string) (string, error) {
	var fields api.GroupSettings
	require.NoError(s.t, json.Unmarshal([]byte(cmp.Or(sent, "{}")), &fields))
	settings, err := queue.ParseGroupSettings(fields)
	if err != nil {
		return "", err
	}
	var shown api.Group
	err = s.do(func(b *writer.Batch) (err error) {
		shown, err = s.queue.PutGroup(b, address, settings)
		return err
	})
	return fmt.Sprintf("startedAt=%d tags=%q", shown.StartedAt, shown.Tags), err
}

type sink chan []queue.Lease

func (s sink) Deliver(leases []queue.Lease) { s <- leases }
func (s sink) Dismiss(error)                {}

// pull answers with the offsets that it got, as "1 3-5".
func (s *story) pull(address queue.Address, most int) (string, error) {
	delivered := make(sink, 1)
	member := &queue.Member{Sink: delivered, Window: most, PullBytes: most * messageSize}
	if err := s.do(func(b *writer.Batch) error { _, err := s.queue.Join(b, address, member); return err }); err != nil {
		return "", err
	}
	var leases []queue.Lease
	select {
	case leases = <-delivered:
	case <-time.After(time.Millisecond):
		return "nothing", s.do(func(*writer.Batch) error { s.queue.Withdraw(member); return nil })
	}
	var got string
	for i, lease := range leases {
		s.receipts[fmt.Sprint(address.Group, " ", lease.Offset)] = string(queue.ReceiptsOf(address).Append(nil, lease.Receipt))
		if i == 0 || leases[i-1].Offset+1 != lease.Offset {
			got += fmt.Sprint(" ", lease.Offset)
		} else if i+1 == len(leases) || leases[i+1].Offset != lease.Offset+1 {
			got += fmt.Sprint("-", lease.Offset)
		}
	}
	return got[1:], nil
}

func (s *story) settle(address queue.Address, verb string, offsets []int) error {
	frame := api.ConsumerFrame{Type: api.FrameAck}
	if verb == "bury" {
		frame = api.ConsumerFrame{Type: api.FrameNack, Dead: true}
	}
	for _, offset := range offsets {
		frame.Receipts = append(frame.Receipts, s.receipts[fmt.Sprint(address.Group, " ", offset)])
	}
	settlement, err := queue.ParseSettlement(address, frame)
	require.NoError(s.t, err)
	return s.steps(func(b *writer.Batch) (bool, error) { return s.queue.Settle(b, settlement) })
}

func (s *story) standings(group string) (string, error) {
	var states []string
	err := s.do(func(b *writer.Batch) error {
		for i, tag := range s.tags {
			standings, err := s.queue.Standings(b, queue.Place{Topic: s.topicID, Offset: int64(i + 1)}, tag)
			if err != nil {
				return err
			}
			for _, standing := range standings {
				if standing.Group == group {
					states = append(states, string(standing.State))
				}
			}
		}
		return nil
	})
	return strings.Join(states, " "), err
}
