package txn

import (
	"errors"
	"log/slog"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// dueIndex is stored work in order of time. However much waits, it costs one timer.
// A key is the prefix, a time and one more number.
type dueIndex struct {
	timer  writer.Timer
	prefix string
	log    *slog.Logger
	// reached is the latest time whose work is due.
	reached func(b *writer.Batch) int64
	// want names what do will read, and do does one piece of work that is due.
	want func(b *writer.Batch, work store.Pair)
	do   func(b *writer.Batch, work store.Pair) error

	head string // the least key that may exist; scans start here, so they skip the deleted ones
}

func (d *dueIndex) start(b *writer.Batch) {
	d.head, d.timer.Fire = d.prefix, d.fire
	b.Soon(&d.timer)
}

func (d *dueIndex) add(b *writer.Batch, key string, value []byte) {
	b.Put(key, value)
	d.head = min(d.head, key)
	d.wakeFor(b, key)
}

func (d *dueIndex) wakeFor(b *writer.Batch, key string) {
	wait := int64(record.LastNumber(key[:len(key)-8])) - d.reached(b)
	b.SetBy(&d.timer, b.Now()+max(1, wait))
}

func (d *dueIndex) fire(b *writer.Batch) {
	if err := d.doDue(b); err != nil {
		d.log.Error("scheduled work is held up", "error", err)
		b.Set(&d.timer, b.Now()+int64(retryAfterFault))
	}
}

func (d *dueIndex) doDue(b *writer.Batch) error {
	due, err := b.Scan(d.head, record.Key(d.prefix, uint64(max(0, d.reached(b)+1))), step)
	if err != nil {
		return err
	}
	for _, work := range due {
		d.want(b, work)
	}
	b.Fetch()
	for _, work := range due {
		if b.Full() {
			b.Later(&d.timer)
			return nil
		}
		// A damaged record must not hold up the work behind it, so it waits for a
		// restart. Any other fault may pass.
		if err := d.do(b, work); errors.Is(err, store.ErrCorrupt) {
			d.log.Error("scheduled work was passed over", "error", err)
		} else if err != nil {
			return err
		} else {
			b.Delete(work.Key)
		}
		d.head = record.After(work.Key)
	}
	if len(due) == step {
		b.KeepUp(&d.timer)
		return nil
	}
	next, err := b.Scan(d.head, store.PrefixEnd(d.prefix), 1)
	if len(next) > 0 {
		d.wakeFor(b, next[0].Key)
	}
	return err
}
