package badgerstore

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Badger appends to sparse files through a mapping, which makes a sync dear in
// two ways. A fault reads ahead into one large page, and each sync then writes
// all of it: sixty times the data, on ext4 with large folios. And each sync must
// allocate blocks, which doubles its time. So the pages just ahead of each log's
// end are made ready: cached singly and, while commits are small, written out as
// the zeros they are. Neither call can change a byte, so neither needs a lock.

const (
	lookEvery = 5 * time.Millisecond
	// adviceBytes is what one fadvise reads on any device.
	adviceBytes = 128 << 10
	strideBytes = 512 << 10
	// leadBytes is how far ahead of the writes the ready pages reach.
	leadBytes = 4 * strideBytes
	// From largeCommit bytes a commit, writing the zeros costs more than it saves.
	largeCommit = 48 << 10
)

// growingLog is the file of one kind that Badger is appending to.
type growingLog struct {
	layout string
	id     int
	file   *os.File
	ready  int64

	strideCommit uint64 // the commit at which the last stride was made ready
}

// preparePages only advises the kernel, so it ignores failures.
func (s *Store) preparePages(ctx context.Context) {
	logs := []*growingLog{newestLog(s.dir, writeAheadLayout), newestLog(s.dir, valueLogLayout)}
	for ctx.Err() == nil {
		for _, log := range logs {
			log.follow(s.dir)
			log.prepare(s.versions.durable())
		}
		time.Sleep(lookEvery)
		select {
		case <-s.written:
		case <-ctx.Done():
		}
	}
	for _, log := range logs {
		_ = log.file.Close()
	}
}

func newestLog(dir, layout string) *growingLog {
	log := &growingLog{layout: layout}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		var id int
		if _, err := fmt.Sscanf(file.Name(), "%d", &id); err == nil && file.Name() == fmt.Sprintf(layout, id) {
			log.id = max(log.id, id-1)
		}
	}
	return log
}

func (l *growingLog) follow(dir string) {
	for {
		next, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf(l.layout, l.id+1)), os.O_RDWR|unix.O_NOATIME, 0)
		if err != nil {
			return
		}
		_ = l.file.Close()
		l.id, l.file, l.ready = l.id+1, next, 0
	}
}

// written reports whether the log has reached an offset.
func (l *growingLog) written(offset int64) bool {
	var sample [64]byte
	_, err := l.file.ReadAt(sample[:], offset)
	return err == nil && sample != [64]byte{}
}

func (l *growingLog) prepare(commit uint64) {
	start := l.ready
	// Not Stat, after which the next write would update the file's time, and its sync write that too.
	if size, err := l.file.Seek(0, io.SeekEnd); err != nil || size <= start { // not yet sized, or finished
		return
	}
	for l.ready < leadBytes || l.written(l.ready-leadBytes) {
		for end := l.ready + strideBytes; l.ready < end; l.ready += adviceBytes {
			_ = unix.Fadvise(int(l.file.Fd()), l.ready, adviceBytes, unix.FADV_WILLNEED)
		}
	}
	if l.ready == start {
		return
	}
	commits := int64(commit - l.strideCommit)
	if l.strideCommit = commit; start > 0 && l.ready-start > commits*largeCommit {
		return
	}
	if pages, err := unix.Mmap(int(l.file.Fd()), start, int(l.ready-start), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err == nil {
		_ = unix.Madvise(pages, unix.MADV_POPULATE_WRITE)
		_ = unix.Munmap(pages)
		_ = unix.SyncFileRange(int(l.file.Fd()), start, l.ready-start, unix.SYNC_FILE_RANGE_WRITE)
	}
}
