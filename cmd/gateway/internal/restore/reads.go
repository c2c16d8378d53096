package restore

import (
	"context"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/txn"
)

// An inspection follows references in no useful order. This file spares it a read of the store for each.

const (
	// scanBytes bounds the memory of one page of bodies.
	scanBytes = 4 << 20
	// keptIndexPages is about 64 MiB, and covers 8 million ids.
	keptIndexPages = 4096
)

// bodySet is a set of messages, with one word for each 64 neighbouring transactions.
type bodySet map[queue.Ref]uint64

func placeInSet(message queue.Ref) (word queue.Ref, bit uint64) {
	return queue.Ref{Tx: message.Tx / 64, Index: message.Index}, 1 << (message.Tx % 64)
}

func (s bodySet) has(message queue.Ref) bool {
	word, bit := placeInSet(message)
	return s[word]&bit != 0
}

// readableBodies reads the bodies in the order that they are stored in. It stops at a failure
// and does not report it: a body that is not in the set is read alone, which names the fault.
func readableBodies(ctx context.Context, namespace store.Store, progress func()) (bodySet, error) {
	snapshot, err := namespace.Snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	readable := bodySet{}
	for from := record.Body; ctx.Err() == nil; {
		pairs, failure := snapshot.ScanBytes(from, store.PrefixEnd(record.Body), pageSize, scanBytes)
		if failure != nil || len(pairs) == 0 {
			break
		}
		for _, pair := range pairs {
			progress()
			if message, valid := messageOf(pair.Key); valid {
				word, bit := placeInSet(message)
				readable[word] |= bit
			}
		}
		from = record.After(pairs[len(pairs)-1].Key)
	}
	return readable, ctx.Err()
}

var bodyKeyBytes = len(txn.BodyKey(queue.Ref{}))

// messageOf is the inverse of txn.BodyKey.
func messageOf(key string) (message queue.Ref, valid bool) {
	if len(key) != bodyKeyBytes {
		return message, false
	}
	return queue.Ref{Tx: record.LastNumber(key[:len(key)-8]), Index: int(record.LastNumber(key))}, true
}

// indexCache keeps the pages of the index of ids, each of which serves some 2,000 transactions.
// It shares the values that it returns, so it is only for a writer.Batch, which changes none.
type indexCache struct {
	store.Store
	pages *lru.Cache[string, []byte]
}

func cacheIndex(unchanging store.Store) indexCache {
	pages, _ := lru.New[string, []byte](keptIndexPages) // fails only for a size below 1
	return indexCache{unchanging, pages}
}

func (c indexCache) Get(keys ...string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	var others []string
	var places []int
	for n, key := range keys {
		var err error
		if !strings.HasPrefix(key, record.LookupPage) {
			others, places = append(others, key), append(places, n)
		} else if values[n], err = c.page(key); err != nil {
			return nil, err
		}
	}
	if len(others) == 0 {
		return values, nil
	}
	read, err := c.Store.Get(others...)
	if err != nil {
		return nil, err
	}
	for n, value := range read {
		values[places[n]] = value
	}
	return values, nil
}

func (c indexCache) page(key string) (page []byte, err error) {
	page, kept := c.pages.Get(key)
	if !kept {
		if page, err = record.Get(c.Store, key); err == nil {
			c.pages.Add(key, page)
		}
	}
	return page, err
}
