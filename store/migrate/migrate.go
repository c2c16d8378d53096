// Package migrate turns format 1 into format 2: a directory, PostgreSQL's tables,
// or the records of a backup. It goes one way, and the serving code knows only format 2.
//
// Nearly all records are the same in both. Format 2 stores them differently, and finds
// ids and keys through package lookup, where format 1 had a record for each.
package migrate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// The kinds of record that only format 1 has.
const (
	idRecord  = "i"
	keyRecord = record.Index + "k"
)

const reportEvery = 2 * time.Second

// Migration is what a migration needs from its caller.
type Migration struct {
	// Upgrade starts the work on a namespace's transactions, whose encoding this package does not know.
	Upgrade func(*writer.Batch, *slog.Logger) (step func(*writer.Batch) (done bool, err error), err error)
	Log     *slog.Logger
	// Progress, if set, is told in a few words what is going on.
	Progress func(doing string)

	reportedAt time.Time
}

// report says what is going on: at once for a new stage, and otherwise now and then.
func (m *Migration) report(newStage bool, format string, args ...any) {
	if newStage || time.Since(m.reportedAt) >= reportEvery {
		doing := fmt.Sprintf("migrating to format %d: ", record.Format) + fmt.Sprintf(format, args...)
		m.Log.Info(doing)
		if m.reportedAt = time.Now(); m.Progress != nil {
			m.Progress(doing)
		}
	}
}

// Records lets load write records of either format, and leaves them in format 2.
func (m *Migration) Records(ctx context.Context, into store.Store, load func(store.Store) error) error {
	converting := &converter{Store: into, ctx: ctx}
	err := load(converting)
	for i := 0; i < len(converting.unindexed) && err == nil; i++ {
		name := converting.unindexed[i]
		m.report(i == 0, "indexing the transactions of namespace %q", name)
		err = m.upgrade(ctx, store.Namespace(into, name))
	}
	return err
}

// converter is a store that takes format 1's writes.
type converter struct {
	store.Store
	ctx       context.Context
	unindexed []string // the namespaces that were in format 1
}

func (c *converter) Apply(writes []store.Write) error {
	kept := make([]store.Write, 0, len(writes))
	for _, write := range writes {
		namespace, key := store.SplitKey(write.Key)
		if key == record.FormatKey && bytes.Equal(write.Value, record.Number(1)) {
			write.Value = record.Number(record.Format)
			if !slices.Contains(c.unindexed, namespace) {
				c.unindexed = append(c.unindexed, namespace)
			}
		}
		if !strings.HasPrefix(key, idRecord) && !strings.HasPrefix(key, keyRecord) {
			kept = append(kept, write)
		}
	}
	if err := context.Cause(c.ctx); err != nil || len(kept) == 0 {
		return err
	}
	return c.Store.Apply(kept)
}

func (m *Migration) upgrade(ctx context.Context, namespace store.Store) (err error) {
	var step func(*writer.Batch) (bool, error)
	w := writer.Start(namespace, nil)
	stopped := w.Do(writer.Command{Run: func(batch *writer.Batch) (done bool) {
		if step == nil {
			step, err = m.Upgrade(batch, m.Log)
		} else if err = context.Cause(ctx); err == nil {
			done, err = step(batch)
		}
		return done || err != nil
	}})
	return cmp.Or(w.Close(), stopped, err)
}
