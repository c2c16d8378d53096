// Package memstore is a store.Store in memory, for tests. It starts no
// goroutine and holds no lock while a hook runs, so it works inside a
// testing/synctest bubble.
package memstore

import (
	"bytes"
	"fmt"
	"math"
	"sync"

	"github.com/tidwall/btree"

	"github.com/halfway/halfway/store"
)

// Stage says where in an Apply a Hook is called.
type Stage int

const (
	// Before the writes take effect: an error here loses them.
	Before Stage = iota
	// After they took effect: an error here fails an Apply that is durable.
	After
)

// Hook is called twice in each Apply. It may block to hold the Apply, or return
// an error to fail it.
type Hook func(stage Stage, writes []store.Write) error

// Store is a store.Store whose disk is a copy-on-write tree.
type Store struct {
	view
	hook   Hook
	failed error
}

// view is a Reader of one tree. A store and its snapshots share one mutex.
type view struct {
	mu     *sync.Mutex
	tree   *btree.BTreeG[store.Pair]
	closed bool
	owner  *Store
}

type snapshot struct{ view }

// New returns an empty store.
func New() *Store {
	return over(btree.NewBTreeG(func(a, b store.Pair) bool { return a.Key < b.Key }))
}

func over(tree *btree.BTreeG[store.Pair]) *Store {
	s := &Store{}
	s.view = view{mu: new(sync.Mutex), tree: tree, owner: s}
	return s
}

// SetHook replaces the hook. Nil removes it.
func (s *Store) SetHook(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Reopen closes s as a crash would, and returns a new store, with no hook, that
// holds what had taken effect. An Apply held at Before is lost, one held at
// After is kept, and both fail when they are let go.
func (s *Store) Reopen() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return over(s.tree.Copy())
}

// Apply implements store.Store. It also refuses a repeated key, so that tests
// catch a caller who breaks the contract.
func (s *Store) Apply(writes []store.Write) error {
	err := s.apply(writes)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed == nil {
		s.failed = err
	}
	return err
}

func (s *Store) apply(writes []store.Write) error {
	if err := store.CheckWrites(writes, s.MaxWrites()); err != nil {
		return err
	}
	seen := make(map[string]bool, len(writes))
	for _, w := range writes {
		if seen[w.Key] {
			return fmt.Errorf("key %q appears twice in one batch", w.Key)
		}
		seen[w.Key] = true
	}
	if err := s.callHook(Before, writes); err != nil {
		return err
	}
	if err := s.write(writes); err != nil {
		return err
	}
	if err := s.callHook(After, writes); err != nil {
		return err
	}
	return s.write(nil) // A crash while the hook ran must fail this Apply.
}

func (s *Store) callHook(stage Stage, writes []store.Write) error {
	s.mu.Lock()
	hook, err := s.hook, s.writable()
	s.mu.Unlock()
	if err != nil || hook == nil {
		return err
	}
	return hook(stage, writes)
}

func (s *Store) writable() error {
	if s.closed {
		return store.ErrClosed
	}
	return s.failed
}

func (s *Store) write(writes []store.Write) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.writable(); err != nil {
		return err
	}
	for _, w := range writes {
		if w.Value == nil {
			s.tree.Delete(store.Pair{Key: w.Key})
		} else {
			s.tree.Set(store.Pair{Key: w.Key, Value: bytes.Clone(w.Value)})
		}
	}
	return nil
}

// MaxWrites is the least that the contract allows, so that what fits here fits anywhere.
func (s *Store) MaxWrites() int { return 8000 }

// Snapshot implements store.Store in constant time.
func (s *Store) Snapshot() (store.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, store.ErrClosed
	}
	return &snapshot{view{mu: s.mu, tree: s.tree.Copy(), owner: s}}, nil
}

// Close implements store.Store. Reopen still works afterwards.
func (s *Store) Close() error {
	s.close()
	return nil
}

func (s *snapshot) Close() { s.close() }

func (v *view) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
}

// Get implements store.Reader.
func (v *view) Get(keys ...string) ([][]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed || v.owner.closed {
		return nil, store.ErrClosed
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		pair, _ := v.tree.Get(store.Pair{Key: key})
		values[i] = bytes.Clone(pair.Value)
	}
	return values, nil
}

// Scan implements store.Reader.
func (v *view) Scan(from, to string, limit int) ([]store.Pair, error) {
	return v.ScanBytes(from, to, limit, math.MaxInt)
}

func (v *view) ScanBytes(from, to string, limit, maxBytes int) ([]store.Pair, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed || v.owner.closed {
		return nil, store.ErrClosed
	}
	var pairs []store.Pair
	v.tree.Ascend(store.Pair{Key: from}, func(p store.Pair) bool {
		if p.Key >= to {
			return false
		}
		if len(pairs) < limit {
			pairs = append(pairs, store.Pair{Key: p.Key, Value: bytes.Clone(p.Value)})
		}
		maxBytes -= len(p.Value)
		return len(pairs) < limit && maxBytes >= 0
	})
	return pairs, nil
}
