package record

import (
	"iter"

	"github.com/halfway/halfway/store"
)

const scanPage = 1024

// Get reads one key, and returns nil if it is absent.
func Get(from store.Reader, key string) ([]byte, error) {
	// The writer's batch answers most reads from memory, where the two slices would be most of the cost.
	if single, ok := from.(interface{ GetOne(string) ([]byte, error) }); ok {
		return single.GetOne(key)
	}
	values, err := from.Get(key)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// GetNumber reads a record that is one number, and returns zero if it is absent.
func GetNumber(from store.Reader, key string) (uint64, error) {
	value, err := Get(from, key)
	if value == nil {
		return 0, err
	}
	fields := Read(value)
	number := fields.Uint()
	return number, fields.Close("a number", key)
}

// Number is the value of a record that is one number.
func Number(n uint64) []byte { return NewValue(10).Uint(n) }

// Range yields the records with start <= key < end, reading a page at a time.
// An error ends it.
func Range(from store.Reader, start, end string, pageSize int) iter.Seq2[store.Pair, error] {
	return func(yield func(store.Pair, error) bool) {
		for next := start; ; {
			page, err := from.Scan(next, end, pageSize)
			if err != nil {
				yield(store.Pair{}, err)
				return
			}
			for _, pair := range page {
				if !yield(pair, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			next = After(page[len(page)-1].Key)
		}
	}
}

// Each visits every record under a prefix, until visit fails.
func Each(from store.Reader, prefix string, visit func(store.Pair) error) error {
	for pair, err := range Range(from, prefix, store.PrefixEnd(prefix), scanPage) {
		if err == nil {
			err = visit(pair)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// After is the first key that follows key.
func After(key string) string { return key + "\x00" }
