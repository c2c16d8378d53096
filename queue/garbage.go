package queue

import (
	"log/slog"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// garbage deletes whole prefixes in the background, so that a seek or a
// deletion is one atomic step however much it leaves behind.
type garbage struct {
	timer    writer.Timer
	log      *slog.Logger
	prefixes []string
	resumeAt string // within prefixes[0], to spare the scan the keys just deleted
}

func (g *garbage) load(b *writer.Batch, log *slog.Logger) error {
	g.timer, g.log = writer.Timer{Fire: g.collect, Chore: true}, log
	return record.Each(b, record.Garbage, func(pair store.Pair) error {
		g.prefixes = append(g.prefixes, pair.Key[len(record.Garbage):])
		b.Later(&g.timer)
		return nil
	})
}

func (g *garbage) add(b *writer.Batch, prefix string) {
	b.Put(record.Garbage+prefix, record.Number(1))
	g.prefixes = append(g.prefixes, prefix)
	b.Later(&g.timer)
}

func (g *garbage) collect(b *writer.Batch) {
	prefix := g.prefixes[0]
	pairs, err := b.Scan(max(prefix, g.resumeAt), store.PrefixEnd(prefix), sweepStep)
	if err != nil {
		g.log.Error("clean-up is held up", "error", err)
		b.Set(&g.timer, b.Now()+int64(retryAfterFault))
		return
	}
	for _, pair := range pairs {
		b.Delete(pair.Key)
		g.resumeAt = pair.Key
	}
	if len(pairs) < sweepStep {
		b.Delete(record.Garbage + prefix)
		g.prefixes, g.resumeAt = g.prefixes[1:], ""
	}
	if len(g.prefixes) > 0 {
		b.Later(&g.timer)
	}
}
