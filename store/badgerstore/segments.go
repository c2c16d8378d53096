package badgerstore

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
)

// openSegments is how many sealed segments stay open after a read. The others
// open on demand, so neither a start nor the count of open files grows with the store.
const openSegments = 12

// segments is the directory of segments.
type segments struct {
	dir   string
	alive context.Context
	fail  func(error)

	mutex   sync.Mutex
	writing map[uint32]*segment
	sealed  *simplelru.LRU[uint32, *segment]
	closed  bool
}

func newSegments(alive context.Context, dir string, fail func(error)) *segments {
	sealed, _ := simplelru.NewLRU[uint32, *segment](openSegments+1, nil) // it fails only for a size below one
	return &segments{dir: dir, alive: alive, fail: fail, writing: map[uint32]*segment{}, sealed: sealed}
}

func (ss *segments) path(number uint32) string { return filepath.Join(ss.dir, numberedName(number)) }

func (ss *segments) create(number uint32) (*segment, error) {
	s := &segment{number: number, dir: ss.path(number)}
	var err error
	if s.db, err = badger.OpenManaged(badgerOptions(s.dir).WithLogger(errorLog(ss.fail))); err != nil {
		return nil, badgerError(err)
	}
	s.valueLog = findMapping(filepath.Join(s.dir, firstValueLog))
	ss.mutex.Lock()
	defer ss.mutex.Unlock()
	ss.writing[number] = s
	return s, nil
}

func (ss *segments) visit(extent engine.Extent, piece func([]byte)) error {
	for {
		s, err := ss.find(extent.Segment)
		if err != nil {
			return err
		}
		s.mutex.RLock()
		ready := s.db != nil && !s.closed
		if ready {
			err = s.visit(extent, piece)
		}
		s.mutex.RUnlock()
		if ready {
			return err
		}
		if err := s.openSealed(); err != nil {
			return err
		}
	}
}

// find returns a segment that may not be open yet, or may be closed by the time that it is used.
func (ss *segments) find(number uint32) (*segment, error) {
	var evicted *segment
	defer func() {
		if evicted != nil {
			evicted.close()
		}
	}()
	ss.mutex.Lock()
	defer ss.mutex.Unlock()
	if ss.closed {
		return nil, store.ErrClosed
	}
	if s := ss.writing[number]; s != nil {
		return s, nil
	}
	s, found := ss.sealed.Get(number)
	if !found {
		s = &segment{number: number, dir: ss.path(number)}
		if ss.sealed.Add(number, s); ss.sealed.Len() > openSegments {
			_, evicted, _ = ss.sealed.RemoveOldest()
		}
	}
	return s, nil
}

func (ss *segments) beingWritten() (dirs []string) {
	ss.mutex.Lock()
	defer ss.mutex.Unlock()
	for _, s := range ss.writing {
		dirs = append(dirs, s.dir)
	}
	return dirs
}

func (ss *segments) remove(number uint32) error {
	ss.forget(number)
	return os.RemoveAll(ss.path(number))
}

// forget closes a sealed segment, if it is open.
func (ss *segments) forget(number uint32) {
	ss.mutex.Lock()
	s, found := ss.sealed.Peek(number)
	ss.sealed.Remove(number)
	ss.mutex.Unlock()
	if found {
		s.close()
	}
}

// close leaves open a segment that is still being written. That is so only after a
// failure, when closing could wait for ever, and the next start builds it again.
func (ss *segments) close() {
	ss.mutex.Lock()
	ss.closed = true
	open := ss.sealed.Values()
	ss.mutex.Unlock()
	for _, s := range open {
		s.close()
	}
}
