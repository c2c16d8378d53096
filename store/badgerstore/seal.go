package badgerstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/durable"
	"github.com/halfway/halfway/store/record"
)

// sealFile holds a hash of all that Badger reads when it opens a segment. Badger can
// crash the process on a damaged table, so a segment is opened only if its hash matches.
const sealFile = "SEAL"

// seal closes a segment that has been written, syncs it, and reads all of it back.
// Only after that may its journal go.
func (ss *segments) seal(s *segment) error {
	// Most of the writing to disk happens here, while reads go on.
	if err := s.db.Sync(); err != nil {
		return badgerError(err)
	}
	if err := ss.closeWritten(s); err != nil {
		return err
	}
	files, err := os.ReadDir(s.dir)
	for i := 0; i < len(files) && err == nil; i++ {
		err = durable.SyncFile(filepath.Join(s.dir, files[i].Name()))
	}
	if err == nil {
		err = cmp.Or(durable.SyncDirectory(s.dir), durable.SyncDirectory(ss.dir))
	}
	for i := 0; i < len(s.blocks) && err == nil; i++ {
		err = ss.visit(s.blocks[i], func([]byte) {})
	}
	return cmp.Or(err, context.Cause(ss.alive))
}

func (ss *segments) closeWritten(s *segment) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed, s.unfinished = true, true
	if s.panicked.Load() {
		return record.Damaged("%s was damaged while it was written", s.dir)
	}
	closed := make(chan error, 1)
	go func() { closed <- badgerError(s.db.Close()) }()
	var err error
	select {
	case err = <-closed:
	case <-ss.alive.Done(): // Badger tries for ever to write a table, and has logged that it cannot
		err = context.Cause(ss.alive)
	}
	var hash []byte
	if err == nil {
		hash, err = hashSegment(s.dir)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(s.dir, sealFile), hash, 0o600)
	}
	if err == nil {
		ss.mutex.Lock()
		defer ss.mutex.Unlock()
		delete(ss.writing, s.number)
		s.unfinished = false
	}
	return err
}

// hashSegment covers only the header of a value log: each value has its own checksum.
func hashSegment(dir string) ([]byte, error) {
	const valueLogHeader = 20
	files, err := os.ReadDir(dir)
	hash := sha256.New()
	for i := 0; i < len(files) && err == nil; i++ {
		name, length := files[i].Name(), int64(math.MaxInt64)
		if kind := filepath.Ext(name); kind == ".vlog" {
			length = valueLogHeader
		} else if kind != ".sst" && name != badger.ManifestFilename && name != badger.KeyRegistryFileName {
			continue
		}
		var file *os.File
		if file, err = os.Open(filepath.Join(dir, name)); err == nil {
			hash.Write([]byte(name))
			_, err = io.Copy(hash, io.LimitReader(file, length))
			_ = file.Close()
		}
	}
	return hash.Sum(nil), err
}

// openSealed opens a segment for reading, unless it is open or has been closed.
func (s *segment) openSealed() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unfinished {
		return fmt.Errorf("%w: %s could not be finished", store.ErrUnavailable, s.dir)
	}
	if s.db != nil || s.closed {
		return nil
	}
	sealed, err := os.ReadFile(filepath.Join(s.dir, sealFile))
	if errors.Is(err, fs.ErrNotExist) {
		return record.Damaged("%s is missing, or its file %s is", s.dir, sealFile)
	}
	hash, unreadable := hashSegment(s.dir)
	if err = cmp.Or(err, unreadable); err != nil {
		return err
	}
	if !bytes.Equal(hash, sealed) {
		return record.Damaged("a file in %s has changed or is missing", s.dir)
	}
	db, err := badger.OpenManaged(badgerOptions(s.dir).WithReadOnly(true))
	if err == nil {
		s.db = db
	}
	return badgerError(err)
}
