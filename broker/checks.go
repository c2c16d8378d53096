package broker

import (
	"slices"
	"strconv"
	"time"

	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// Checks with large messages share a budget of memory. The others do not wait for it.
const (
	largeCall      = 64 << 10
	largeCallBytes = 32 << 20
)

// ask makes one check call in the background, and hands its outcome to the ledger.
func (b *Broker) ask(check txn.Check) {
	b.calling.Go(func() {
		outcome := b.call(check)
		if b.serving.Err() != nil && outcome.Decision == "" {
			return // cut short by the shutdown; it is made again after the restart
		}
		b.writer.Submit(&writer.Command{
			Run: func(batch *writer.Batch) bool {
				if err := b.ledger.Checked(batch, check, outcome); err != nil {
					b.config.Log.Error("a check's outcome was not recorded", "txId", check.TxID, "error", err)
				}
				return true
			},
			Done: func(error) {},
		})
	})
}

func (b *Broker) call(check txn.Check) txn.Outcome {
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

	messages, err := b.bodies(check.Refs)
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
