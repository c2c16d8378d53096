package badgerstore

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"time"

	"github.com/halfway/halfway/store"
)

// Reading every table would make start-up grow with the history. But a table that
// nothing has touched during a short stop is as sound as if the store had stayed
// open. So it is left to the scrub, which then begins at once.
const (
	soundFile = "last-sound" // it needs no sync: without it, every table is read
	shortStop = 10 * time.Minute
	// fileClockSlack covers the coarse clocks of file systems.
	fileClockSlack = 2 * time.Second
)

// trustedUntil is the time before which an unchanged table may go unread. It may be zero.
func trustedUntil(dir string) time.Time {
	sealed, _ := os.ReadFile(filepath.Join(dir, soundFile))
	if stamp, _ := store.Unseal(soundFile, sealed); len(stamp) == 8 {
		if at := time.Unix(0, int64(binary.BigEndian.Uint64(stamp))); time.Since(at) > 0 && time.Since(at) < shortStop {
			return at.Add(-fileClockSlack)
		}
	}
	return time.Time{}
}

// noteHealth records that the store is sound now, unless it has failed.
func (s *Store) noteHealth() {
	if s.log.failure() == nil {
		noteSound(s.dir, time.Now())
	} else {
		_ = distrust(s.dir)
	}
}

func noteSound(dir string, at time.Time) {
	if file, err := os.OpenFile(filepath.Join(dir, soundFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = file.Write(store.Seal(binary.BigEndian.AppendUint64(nil, uint64(at.UnixNano())), 0, soundFile))
		_ = file.Close()
	}
}

func distrust(dir string) error { return os.RemoveAll(filepath.Join(dir, soundFile)) }
