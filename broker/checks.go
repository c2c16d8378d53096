package broker

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// Checks with large messages share a budget of memory. The others do not wait for it.
const (
	largeCall      = 64 << 10
	largeCallBytes = 32 << 20
)

// ask puts a check to one of the two ends that can answer for a producer: its fence, or its
// check URL. It does not block. Either way the outcome comes back through checked.
func (b *Broker) ask(check txn.Check) {
	if f := b.fences()[check.Producer]; check.Fenced && f != nil && f.queue.ask(check) {
		return
	}
	b.calling.Go(func() {
		var outcome txn.Outcome
		if !check.Fenced { // or else the fence has just been detached
			outcome = b.call(check, b.bodies)
		}
		if b.serving.Err() != nil && outcome.Decision == "" {
			return // cut short by the shutdown; it is made again after the restart
		}
		b.checked(answeredCheck{check, outcome})
	})
}

type answeredCheck struct {
	check   txn.Check
	outcome txn.Outcome
}

// checked hands outcomes to the ledger, and does not wait for it.
func (b *Broker) checked(answers ...answeredCheck) {
	if len(answers) == 0 {
		return
	}
	b.writer.Submit(&writer.Command{
		Run: func(batch *writer.Batch) bool {
			for ; len(answers) > 0 && !batch.Full(); answers = answers[1:] {
				if err := b.ledger.Checked(batch, answers[0].check, answers[0].outcome); err != nil {
					b.config.Log.Error("a check's outcome was not recorded", "txId", answers[0].check.TxID, "error", err)
				}
			}
			return len(answers) == 0
		},
		Done: func(error) {},
	})
}

// TestProducer calls a producer's check URL about a made-up transaction, and waits for the outcome.
func (b *Broker) TestProducer(name string) (api.CheckResult, error) {
	check, err := query(b, api.CheckName("name", name), func(batch *writer.Batch) (txn.Check, error) { return b.ledger.PlanTest(batch, name) })
	if err != nil {
		return api.CheckResult{}, err
	}
	message := fmt.Appendf(nil, `{"id":"%[1]s:0","txId":"%[1]s","topic":"probe","key":"%[1]s","body":{}}`, check.TxID)
	outcome := b.call(check, func([]queue.Ref) ([][]byte, error) { return [][]byte{message}, nil })
	if b.serving.Err() != nil {
		return api.CheckResult{}, api.Problemf(api.CodeUnavailable, "the gateway stopped serving during the test: try again")
	}
	return query(b, nil, func(batch *writer.Batch) (api.CheckResult, error) { return b.ledger.Tested(batch, check, outcome), nil })
}

func (b *Broker) call(check txn.Check, load func([]queue.Ref) ([][]byte, error)) txn.Outcome {
	caller := capacity.Caller{Namespace: strconv.FormatUint(b.number, 10), Name: check.Producer}
	if check.Bytes > largeCall {
		weight := min(int64(check.Bytes), largeCallBytes)
		if b.shared.callBytes.Take(b.serving, caller, weight) != nil {
			return txn.Outcome{}
		}
		defer b.shared.callBytes.Release(caller, weight)
	}
	if b.shared.calls.Take(b.serving, caller, 1) != nil {
		return txn.Outcome{}
	}
	defer b.shared.calls.Release(caller, 1)

	messages, err := load(check.Refs)
	if check.Moot() {
		return txn.Outcome{}
	}
	if missing := slices.IndexFunc(messages, func(body []byte) bool { return body == nil }); missing >= 0 && err == nil {
		err = missingBody(check.Refs[missing])
	}
	if err != nil {
		return txn.Outcome{Error: b.Problem(err).Detail}
	}
	started := time.Now()
	outcome := b.config.Caller.Call(b.serving, check, messages)
	if b.config.OnCheck != nil {
		b.config.OnCheck(outcome, time.Since(started))
	}
	return outcome
}
