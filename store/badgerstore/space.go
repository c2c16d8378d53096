package badgerstore

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
)

const (
	// ReserveBytes must stay free, since Badger writes through mapped files, to which a
	// full disk is a SIGBUS.
	ReserveBytes  = engine.SegmentBytes
	reserveInodes = 32
	// workBytes is what giving space back may take first: a segment's live data
	// is copied, through the journal, before the segment goes.
	workBytes = 2 * engine.SegmentBytes

	// Descriptors is the most file descriptors that a store holds, whatever its size.
	Descriptors = 4*openSegments + 8*(mostWaitingJobs+2)
)

// Space describes the disk.
func (s *Store) Space() (space store.Space, err error) {
	v := s.volume
	space.UsedBytes = v.usedBytes.Load() + sizeOf(v.journals.dir)
	for _, dir := range v.segments.beingWritten() {
		space.UsedBytes += sizeOf(dir)
	}
	space.ReserveBytes, space.ReserveInodes = ReserveBytes+workBytes, 2*reserveInodes
	space.FreeBytes, space.FreeInodes, err = FreeSpace(v.dir)
	return space, err
}

// countSealed looks at every segment, so it runs after the start and not as a part of it.
func (v *volume) countSealed(segments []uint32) {
	for i := 0; i < len(segments) && v.alive.Err() == nil; i++ {
		v.usedBytes.Add(sizeOf(v.segments.path(segments[i])))
	}
}

// sizeOf is what the files in a directory occupy. Those that cannot be read count as nothing.
func sizeOf(dir string) (bytes int64) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := os.Lstat(filepath.Join(dir, file.Name())); err == nil {
			bytes += occupied(info)
		}
	}
	return bytes
}

// checkRoom refuses a write that would take from the reserve.
func (v *volume) checkRoom(bytes int64) error {
	freeBytes, freeInodes, err := FreeSpace(v.dir)
	switch {
	case err != nil:
		return err
	case freeBytes < ReserveBytes+bytes:
		return fmt.Errorf("%w: the disk has %s free, and must keep %s: free some space, then start the gateway", store.ErrFull,
			humanize.IBytes(uint64(freeBytes)), humanize.IBytes(uint64(ReserveBytes+bytes)))
	case freeInodes < reserveInodes:
		return fmt.Errorf("%w: the disk has %d inodes free, and must keep %d: delete some files, then start the gateway", store.ErrFull, freeInodes, reserveInodes)
	}
	return nil
}
