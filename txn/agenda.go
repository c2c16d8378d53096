package txn

import (
	"errors"
	"log/slog"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// agenda is stored work in order of time. However much waits, it costs one timer.
// A key is the prefix, a time and one more number.
type agenda struct {
	timer  writer.Timer
	prefix string
	log    *slog.Logger
	// reached is the latest time whose work is due.
	reached func(b *writer.Batch) int64
	// want names what do will read, and do does one piece of work that is due.
	want func(b *writer.Batch, work store.Pair)
	do   func(b *writer.Batch, work store.Pair) error

	head string // no key is less; a scan from here meets no deleted ones
}

func (a *agenda) start(b *writer.Batch) {
	a.head, a.timer.Fire = a.prefix, a.fire
	b.Soon(&a.timer)
}

func (a *agenda) add(b *writer.Batch, key string, value []byte) {
	b.Put(key, value)
	a.head = min(a.head, key)
	a.wakeFor(b, key)
}

func (a *agenda) wakeFor(b *writer.Batch, key string) {
	wait := int64(record.LastNumber(key[:len(key)-8])) - a.reached(b)
	b.SetBy(&a.timer, b.Now()+max(1, wait))
}

func (a *agenda) fire(b *writer.Batch) {
	if err := a.doDue(b); err != nil {
		a.log.Error("scheduled work is held up", "error", err)
		b.Set(&a.timer, b.Now()+int64(retryAfterFault))
	}
}

func (a *agenda) doDue(b *writer.Batch) error {
	due, err := b.Scan(a.head, record.Key(a.prefix, uint64(max(0, a.reached(b)+1))), step)
	if err != nil {
		return err
	}
	for _, work := range due {
		a.want(b, work)
	}
	b.Fetch()
	for _, work := range due {
		if b.Full() {
			b.Later(&a.timer)
			return nil
		}
		// A damaged record must not hold up the work behind it, so it waits for a
		// restart. Any other fault may pass.
		if err := a.do(b, work); errors.Is(err, store.ErrCorrupt) {
			a.log.Error("scheduled work was passed over", "error", err)
		} else if err != nil {
			return err
		} else {
			b.Delete(work.Key)
		}
		a.head = record.After(work.Key)
	}
	if len(due) == step {
		b.KeepUp(&a.timer)
		return nil
	}
	next, err := b.Scan(a.head, store.PrefixEnd(a.prefix), 1)
	if len(next) > 0 {
		a.wakeFor(b, next[0].Key)
	}
	return err
}
