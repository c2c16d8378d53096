package txn_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// messageOf reads "KEY", "KEY+DELAY", or "KEY@TIME" with the time counted from the story's start.
func (s *story) messageOf(word string) api.Message {
	message := api.Message{Topic: topic, OrderingKey: word, Body: []byte("1")}
	if key, delay, found := strings.Cut(word, "+"); found {
		message.OrderingKey, message.Delay = key, &delay
	} else if key, at, found := strings.Cut(word, "@"); found {
		since, err := time.ParseDuration(at)
		require.NoError(s.t, err)
		message.OrderingKey, message.DeliverAt = key, new(s.began.Add(since).Format(time.RFC3339))
	}
	return message
}

// runOrdering has the commands about order and timers. It answers "?" to any other.
func (s *story) runOrdering(b *writer.Batch, verb, id, argument string) (string, error) {
	l := s.ledger
	var words []string
	switch verb {
	case "begin", "send": // ID MESSAGE...: a half, or a publish
		sent := &api.Half{TxID: &id}
		for word := range strings.FieldsSeq(argument) {
			sent.Messages = append(sent.Messages, s.messageOf(word))
		}
		half, err := txn.ParseHalf(sent, api.Trace{})
		if err != nil {
			return "", err
		}
		accepted, err := l.Accept(b, half, verb == "send", nil)
		return stateOf(accepted.Transaction, err)
	case "joined": // the log
		log, err := l.Queue.Log(topic)
		for offset := log.First; offset < log.Next; offset++ {
			entries, err := log.Read(b, offset, 1)
			require.NoError(s.t, err)
			body, err := record.Get(b, txn.BodyKey(entries[0].Ref))
			require.NoError(s.t, err)
			words = append(words, strings.TrimSuffix(strings.Split(string(body), `"`)[3], ":0"))
		}
		return strings.Join(words, " "), err
	case "messages": // ID
		described, err := l.Describe(b, id, "")
		for _, m := range described.Messages {
			words = append(words, standingOf(m))
		}
		return strings.Join(words, ", "), err
	case "cancel":
		return stateOf(l.Cancel(b, id, "", txn.Action{}))
	case "waiting":
		stats, err := l.Totals(b)
		return fmt.Sprintf("%d held, %d delayed", stats.Held, stats.Delayed), err
	case "stored":
		bodies, err := b.Scan(record.Body, store.PrefixEnd(record.Body), 100)
		require.NoError(s.t, err)
		scheduled, err := b.Scan(record.Scheduled, store.PrefixEnd(record.Scheduled), 100)
		return fmt.Sprintf("%d bodies, %d scheduled", len(bodies), len(scheduled)), err
	case "delete":
		done, err := l.DeleteTopic(b, &txn.TopicDeletion{Topic: topic})
		require.True(s.t, done)
		return "", err
	}
	return "?", nil
}

func standingOf(m api.TransactionMessage) string {
	switch {
	case m.Cancelled:
		return "cancelled"
	case m.Removed:
		return "removed"
	case m.Held:
		return "held by " + m.HeldBy
	case m.Offset != 0:
		return "joined"
	case m.Holds > 0:
		return fmt.Sprint("holds ", m.Holds)
	}
	return "waits"
}

func TestALateCommitKeepsItsPlace(t *testing.T) {
	tell(t, `
		begin created k
		begin paid k
		commit paid      -> committed by producer
		send shipped k
		send other j
		joined           -> other
		messages shipped -> held by created
		messages created -> holds 2
		restart
		waiting          -> 2 held, 0 delayed
		commit created
		joined           -> other created paid shipped
		waiting          -> 0 held, 0 delayed`)
}

func TestAMessageWaitsForEveryEarlierHalfAndNoLaterOne(t *testing.T) {
	tell(t, `
		begin a k
		send b k
		begin c k
		send d k
		begin e k
		send f k
		rollback c
		messages d -> held by a
		rollback a
		joined     -> b d
		messages f -> held by e
		commit e
		joined     -> b d e f`)
}

func TestATransactionIsHeldOnlyInTheLinesThatAreBlocked(t *testing.T) {
	tell(t, `
		begin a k
		send b k j k
		messages b -> held by a, joined, held by a
		send c j
		commit a
		joined     -> b:1 c a b b:2`)
}

func TestKeysWhoseShortHashesCollideDoNotWaitForEachOther(t *testing.T) {
	const one, other = "8yn0iYCKYHlIj4-BwPqk", "GReLUrM4wMqfg9yzV3KQ"
	require.Equal(t, queue.Hash(one), queue.Hash(other))
	tell(t, "begin a "+one+"\n send b "+other+"\n joined -> b")
}

func TestRunningOutOfChecksHoldsOrReleases(t *testing.T) {
	tell(t, `
		producer default {"checkUrl":"http://shop.example/","checkMax":1}
		always unknown
		begin a k
		send b k
		wait 10m
		show a     -> parked
		messages b -> held by a
		producer default {"checkUrl":"http://shop.example/","checkMax":1,"onExhausted":"rollback"}
		recheck a
		wait 1s
		show a     -> rolled_back by exhausted
		joined     -> b`)
}

func TestADelayedOrRepairedMessageTakesItsPlaceLate(t *testing.T) {
	tell(t, `
		begin wrong k
		rollback wrong
		begin timer k+10s
		send a k
		joined         -> a
		commit timer
		begin b k
		overturn wrong
		wait 11s
		messages timer -> held by b
		send c k
		commit b
		joined         -> a b wrong timer c`)
}

func TestAHeldMessageOutlivesRetentionButNotItsTopic(t *testing.T) {
	tell(t, `
		begin a k
		send b k
		send timer k+100h
		wait 3h
		messages b -> held by a
		delete
		messages b -> removed
		messages a -> waits
		waiting    -> 0 held, 0 delayed
		stored     -> 1 bodies, 0 scheduled
		wait 1s
		show b     -> tx_not_found
		send c k
		commit a
		joined     -> a c`)
}

func TestCancel(t *testing.T) {
	tell(t, `
		send a k j+30m
		wait 1m
		cancel a   -> committed by producer
		cancel a   -> committed by producer
		messages a -> joined, cancelled
		history a  -> half decision cancel
		stored     -> 1 bodies, 0 scheduled
		send b k+1s
		wait 1h
		cancel b   -> not_cancellable committed
		begin c k
		cancel c   -> not_cancellable pending
		joined     -> a b`)
}

func TestACancelBeforeTheCommitHolds(t *testing.T) {
	tell(t, `
		begin a k+1s
		cancel a -> pending
		restart
		commit a -> committed by producer
		wait 1m
		stored   -> 0 bodies, 0 scheduled`)
}

func TestACancelWithdrawsATimerThatIsDueButHeld(t *testing.T) {
	tell(t, `
		begin a k
		send timer k+1s
		wait 2s
		send b k
		cancel timer
		messages a -> holds 1
		commit a
		joined     -> a b`)
}

func TestACancelCanBeRepeatedLongAfterTheCommit(t *testing.T) {
	tell(t, `
		send a k+365d
		wait 100h
		cancel a
		wait 59m
		cancel a -> committed by producer
		wait 2m
		cancel a -> tx_not_found`)
}

func TestDeliverAt(t *testing.T) {
	tell(t, `
		begin past k@-1h
		send a k
		messages a       -> held by past
		commit past
		begin passed j@1m
		send later j@1h
		send later j@2h  -> tx_id_taken
		wait 30m
		commit passed
		restart
		send later j@1h  -> committed by producer
		wait 29m
		joined           -> past a passed
		wait 1m
		joined           -> past a passed later
		send far j@9000h -> invalid_request
		send far j+366d  -> invalid_request`)
}
