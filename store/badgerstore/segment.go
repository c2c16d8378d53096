package badgerstore

import (
	"encoding/binary"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/halfway/halfway/store/engine"
	"github.com/halfway/halfway/store/record"
)

const (
	// A block is stored in chunks, since Badger checks the whole of each value that it reads.
	chunkBytes = 32 << 10
	// version is that of every key: none is written twice.
	version = 1
	// firstValueLog holds all of a segment's values, unless its last batch is very large.
	firstValueLog = "000001.vlog"
)

// segment is one Badger database. Its keys are a block's number and a chunk's.
type segment struct {
	number uint32
	dir    string

	// These are for a segment that is being written.
	blocks   []engine.Extent // what was put
	valueLog mapping

	mutex      sync.RWMutex // held for reading by whatever uses db
	db         *badger.DB   // nil until the first read
	closed     bool
	unfinished bool // closing it after writing failed
	panicked   atomic.Bool
}

func badgerOptions(dir string) badger.Options {
	const never = 1 << 20
	return badger.DefaultOptions(dir).WithLogger(nil).WithMetricsEnabled(false).
		WithBypassLockGuard(true).WithDetectConflicts(false).
		// A compaction that cannot create a file drops its data, and reports nothing.
		WithNumCompactors(0).WithNumLevelZeroTables(never).WithNumLevelZeroTablesStall(2 * never).
		// All values go to the value log, where they are written once. The tables hold only keys.
		WithValueThreshold(1).WithValueLogFileSize(engine.SegmentBytes + engine.SegmentBytes/4).WithMemTableSize(2 << 20).
		// Otherwise a value with a damaged length leaves its file locked for good.
		WithVerifyValueChecksum(true).
		WithCompression(options.None).WithBlockCacheSize(0).WithBloomFalsePositive(0)
}

func chunkKey(block, chunk uint32) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(block)<<32|uint64(chunk))
}

// put writes the data of some batches.
func (s *segment) put(batches []engine.Batch) error {
	writes := s.db.NewWriteBatchAt(version)
	defer writes.Cancel()
	for _, batch := range batches {
		if len(batch.Data) == 0 {
			continue
		}
		s.blocks = append(s.blocks, engine.Extent{Address: batch.Address, Length: uint32(len(batch.Data))})
		number := uint32(0)
		for chunk := range slices.Chunk(batch.Data, chunkBytes) {
			if err := writes.Set(chunkKey(batch.Block, number), chunk); err != nil {
				return badgerError(err)
			}
			number++
		}
	}
	if err := writes.Flush(); err != nil {
		return badgerError(err)
	}
	s.valueLog.release()
	return nil
}

// visit shows each piece of an extent, in order. It needs mutex held, and db open.
//
// Badger reports damage as a missing key or an empty value, or panics. Every chunk
// that is asked for must exist, so visit returns each of those as damage.
func (s *segment) visit(extent engine.Extent, piece func([]byte)) (err error) {
	damaged := func() error { return record.Damaged("block %d in %s is missing or unreadable", extent.Block, s.dir) }
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // the files are mapped, so a failed read is a fault
	defer func() {
		if recover() != nil {
			s.panicked.Store(true)
			err = damaged()
		}
	}()
	txn := s.db.NewTransactionAt(version, false)
	defer txn.Discard()
	for at, end := extent.Offset, extent.Offset+extent.Length; at < end; {
		start := at % chunkBytes
		length, reached := min(end-at, chunkBytes-start), at
		if item, err := txn.Get(chunkKey(extent.Block, at/chunkBytes)); err == nil {
			_ = item.Value(func(chunk []byte) error {
				if len(chunk) >= int(start+length) {
					piece(chunk[start:][:length])
					at += length
				}
				return nil
			})
		}
		if at == reached {
			return damaged()
		}
	}
	return nil
}

// close waits for the reads in progress.
func (s *segment) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// A panic may have left Badger holding a lock that its Close would wait for.
	if s.db != nil && !s.closed && !s.panicked.Load() {
		_ = s.db.Close() // nothing is left to write
	}
	s.closed = true
}

// errorLog is the Logger of a database that is being written. Badger reports
// some failures, such as that of writing a table, in no other way.
type errorLog func(error)

func (report errorLog) Errorf(format string, args ...any) {
	report(badgerError(fmt.Errorf(format, args...)))
}
func (errorLog) Warningf(string, ...any) {}
func (errorLog) Infof(string, ...any)    {}
func (errorLog) Debugf(string, ...any)   {}

// badgerError leaves out the stack traces that Badger's errors carry.
func badgerError(err error) error {
	if err == nil {
		return nil
	}
	line, _, _ := strings.Cut(strings.TrimSpace(err.Error()), "\n")
	return fmt.Errorf("badger: %s", line)
}
