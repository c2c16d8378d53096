package txn_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

const (
	topic     = "orders"
	retention = time.Hour
)

// story is a ledger on a fake clock and a store in memory. Its halves go to one
// topic, from the default producer.
type story struct {
	t      *testing.T
	disk   store.Store
	writer *writer.Writer
	ledger *txn.Ledger
	began  time.Time

	// These are touched only on the writer's goroutine.
	calls   map[string]txn.Check // those not yet answered, by txId
	asked   []string             // "txId@time" of each check since the last wait
	outcome *txn.Outcome         // if set, every check gets it at once
}

// tell runs a script. Each line is a command of story.run, and after "->" the
// answer to expect, or the code of a refusal.
func tell(t *testing.T, script string) {
	synctest.Test(t, func(t *testing.T) {
		s := &story{t: t, disk: memstore.New(), began: time.Now()}
		s.open()
		defer func() { require.NoError(t, s.writer.Close()) }()
		for line := range strings.Lines(script) {
			command, want, checked := strings.Cut(line, "->")
			verb, rest, _ := strings.Cut(strings.TrimSpace(command), " ")
			if verb == "" || verb == "#" {
				continue
			}
			got, err := s.run(verb, strings.TrimSpace(rest))
			if problem, ok := errors.AsType[*api.Problem](err); ok && checked {
				got, err = strings.TrimSpace(problem.Code+" "+string(problem.State)), nil
			}
			require.NoError(t, err, line)
			if checked {
				require.Equal(t, strings.TrimSpace(want), got, line)
			}
			synctest.Wait()
		}
	})
}

func (s *story) run(verb, rest string) (string, error) {
	id, argument, _ := strings.Cut(rest, " ")
	switch verb {
	case "half", "publish": // ID [BODY]
		return s.accept(id, cmp.Or(argument, "1"), verb == "publish")
	case "wait": // answers with the checks that were made
		duration, err := time.ParseDuration(rest)
		require.NoError(s.t, err)
		time.Sleep(duration)
		synctest.Wait()
	case "fill": // registers producers up to the limit
		for i := 1; i < api.MaxProducers; i++ {
			if _, err := s.run("producer", fmt.Sprintf("p%d {}", i)); err != nil {
				return "", err
			}
		}
		return "", nil
	case "migrate": // restarts with the digests of format 1
		err := s.writer.Close()
		s.storeOldDigests()
		s.open()
		return "", err
	case "damage": // restarts with search indexes that cannot be read
		s.disk = damagedIndexes{s.disk}
		return s.run("restart", "")
	case "bodies": // how many are stored
		pairs, err := s.disk.Scan(record.Body, store.PrefixEnd(record.Body), 100)
		return fmt.Sprint(len(pairs)), err
	case "restart":
		err := s.writer.Close()
		s.open()
		return "", err
	}
	var answer string
	err := s.do(func(b *writer.Batch) (err error) {
		answer, err = s.runOnWriter(b, verb, id, argument)
		return err
	})
	return answer, err
}

func (s *story) runOnWriter(b *writer.Batch, verb, id, argument string) (string, error) {
	l := s.ledger
	switch verb {
	case "commit", "rollback", "unknown": // ID [operator]
		resolution, err := txn.ParseResolution(&api.Resolve{TxID: id, Decision: api.Decision(verb), Operator: argument == "operator"})
		require.NoError(s.t, err)
		return stateOf(l.Resolve(b, resolution))
	case "repair", "overturn":
		return stateOf(l.Repair(b, id, verb == "overturn", txn.Action{}))
	case "dismiss":
		_, err := l.Dismiss(b, id, txn.Action{})
		return "", err
	case "recheck":
		return stateOf(l.Recheck(b, id, ""))
	case "show":
		described, err := l.Describe(b, id, "")
		return stateOf(described.Transaction, err)
	case "history":
		described, err := l.Describe(b, id, "")
		var events []string
		for _, event := range described.History {
			events = append(events, string(event.Type))
		}
		return strings.Join(events, " "), err
	case "log": // how many messages have ever joined it
		log, err := l.Queue.Log(topic)
		return fmt.Sprint(log.Next - 1), err
	case "topic": // SETTINGS
		settings, err := queue.ParseTopicSettings(decode[api.TopicSettings](s.t, id))
		require.NoError(s.t, err)
		_, err = l.Queue.PutTopic(b, topic, settings)
		return "", err
	case "producer": // NAME SETTINGS
		settings, err := txn.ParseProducerSettings(decode[api.ProducerSettings](s.t, argument))
		require.NoError(s.t, err)
		_, err = l.PutProducer(b, id, settings, "")
		return "", err
	case "unregister":
		return "", l.DeleteProducer(b, id)
	case "always": // OUTCOME: of every check from now on
		s.outcome = new(outcomeOf(id))
		return "", nil
	case "answer": // ID OUTCOME: of the check that is out
		return "", l.Checked(b, s.calls[id], outcomeOf(argument))
	case "wait":
		asked := strings.Join(s.asked, " ")
		s.asked = nil
		return asked, nil
	}
	if answer, err := s.runOrdering(b, verb, id, argument); answer != "?" {
		return answer, err
	}
	return "", fmt.Errorf("no command is named %q", verb)
}

// outcomeOf reads a decision, "error" for a call that failed, or "refused" for one that the gateway would not make.
func outcomeOf(word string) txn.Outcome {
	if decision := api.Decision(word); decision.Valid() {
		return txn.Outcome{Called: true, Decision: decision}
	}
	return txn.Outcome{Called: word != "refused", Error: word}
}

func stateOf(tx api.Transaction, err error) (string, error) {
	state := string(tx.State)
	if tx.DecidedBy != "" {
		state += " by " + string(tx.DecidedBy)
	}
	if tx.Conflict {
		state += ", conflict"
	}
	return state, err
}

func decode[T any](t *testing.T, text string) (value T) {
	require.NoError(t, strictjson.Decode([]byte(text), &value))
	return value
}

func (s *story) accept(id, body string, publish bool) (string, error) {
	half, err := txn.ParseHalf(&api.Half{TxID: &id, Topic: topic, Body: []byte(body)}, api.Trace{})
	require.NoError(s.t, err)
	for {
		var accepted txn.Accepted
		err := s.do(func(b *writer.Batch) (err error) {
			accepted, err = s.ledger.Accept(b, half, publish, nil)
			return err
		})
		if accepted.Earlier == nil {
			state, err := stateOf(accepted.Transaction, err)
			if accepted.Seq != 0 {
				state = "new, " + state
			}
			return state, err
		}
		stored, err := s.disk.Get(txn.BodyKey(accepted.Earlier.Refs[0]))
		require.NoError(s.t, err)
		half.Compare(accepted.Earlier, stored)
	}
}

// storeOldDigests gives each transaction the start of a SHA-256 of its manifest and its one body.
func (s *story) storeOldDigests() {
	require.NoError(s.t, record.Each(s.disk, record.Tx, func(pair store.Pair) error {
		fields := record.Read(pair.Value)
		_, _, manifest, digest := fields.Text(), fields.Text(), fields.Bytes(), fields.Bytes()
		body, err := record.Get(s.disk, txn.BodyKey(queue.Ref{Tx: ^record.LastNumber(pair.Key)}))
		require.NoError(s.t, err)
		old := sha256.Sum256(slices.Concat(manifest, body))
		return s.disk.Apply([]store.Write{{Key: pair.Key, Value: bytes.Replace(pair.Value, digest, old[:16], 1)}})
	}))
}

type damagedIndexes struct{ store.Store }

func (d damagedIndexes) Get(keys ...string) ([][]byte, error) {
	if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, record.Index) }) {
		return nil, record.Damaged("a page of an index")
	}
	return d.Store.Get(keys...)
}

func (s *story) ask(check txn.Check) {
	go s.writer.Submit(&writer.Command{Done: func(error) {}, Run: func(b *writer.Batch) bool {
		s.calls[check.TxID] = check
		s.asked = append(s.asked, fmt.Sprint(check.TxID, "@", time.Since(s.began).Round(time.Second)))
		if s.outcome != nil {
			require.NoError(s.t, s.ledger.Checked(b, check, *s.outcome))
		}
		return true
	}})
}

func (s *story) open() {
	s.writer, s.calls = writer.Start(s.disk, nil), map[string]txn.Check{}
	require.NoError(s.t, s.do(func(b *writer.Batch) (err error) {
		s.ledger, err = txn.Load(b, txn.Config{
			Epoch: "e", Defaults: txn.DefaultCheckSettings, Retention: retention, MaxUndecided: 3, Ask: s.ask, Log: slog.New(slog.DiscardHandler),
		})
		return err
	}))
}

func (s *story) do(command func(*writer.Batch) error) (err error) {
	require.NoError(s.t, s.writer.Do(writer.Command{Run: func(b *writer.Batch) bool {
		err = command(b)
		return true
	}}))
	return err
}
