package badgerstore

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/store"
)

const (
	checkupFile = "last-check"
	// checkEvery is how long a table may go unread, whether or not the store is open.
	checkEvery = 6 * time.Hour
	// fileClockSlack covers the coarse clocks of file systems.
	fileClockSlack = 2 * time.Second
)

// checkup spares a restart the reading of every table, which would grow with the
// history. A table that nothing has touched since the store was last open is as
// sound as if it had stayed open. The file needs no sync: without it, all are read.
type checkup struct {
	path      string
	openUntil time.Time
	checkedAt atomic.Int64 // when every table was last read
}

func readCheckup(dir string) *checkup {
	c, now := &checkup{path: filepath.Join(dir, checkupFile)}, time.Now()
	c.checkedAt.Store(now.UnixNano())
	sealed, _ := os.ReadFile(c.path)
	if times, _ := store.Unseal(checkupFile, sealed); len(times) == 16 {
		checkedAt, openUntil := int64(binary.BigEndian.Uint64(times)), time.Unix(0, int64(binary.BigEndian.Uint64(times[8:])))
		if openUntil.Before(now) && now.UnixNano() < checkedAt+int64(checkEvery) {
			c.checkedAt.Store(checkedAt)
			c.openUntil = openUntil
		}
	}
	return c
}

func (c *checkup) vouchesFor(table string) bool {
	return changedAt(table).Before(c.openUntil.Add(-fileClockSlack))
}

func (c *checkup) untilDue() time.Duration {
	return time.Until(time.Unix(0, c.checkedAt.Load()).Add(checkEvery))
}

// noteSound records that the store is open, and knows of no damage.
func (s *Store) noteSound() {
	if s.log.failure() == nil {
		s.checkup.note(time.Now())
	}
}

func (c *checkup) note(now time.Time) {
	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	times := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(c.checkedAt.Load())), uint64(now.UnixNano()))
	_, _ = file.Write(store.Seal(times, 0, checkupFile))
}
