package bitmap

import (
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

const fewestPages, mostPages = 2, 128

// Descending is a set that is walked from its highest member down.
type Descending interface {
	// AtMost returns the highest member up to n, or zero. No later call may ask for more.
	AtMost(n uint64) (uint64, error)
}

// Cursor walks down a stored set that does not hold zero.
type Cursor struct {
	from   store.Reader
	prefix string
	single bool

	pages   []store.Pair
	members []uint64 // the rest of the page before those
	reach   int      // how many pages the last scan asked for
	lastTop uint64   // of the last page that it found
	ended   bool
}

// NewCursor starts at the top of a set, which is in single pages or full ones.
func NewCursor(from store.Reader, prefix string, single bool) *Cursor {
	return &Cursor{from: from, prefix: prefix, single: single}
}

// AtMost implements Descending.
func (c *Cursor) AtMost(n uint64) (uint64, error) {
	top := Top(n)
	if c.single {
		top = n
	}
	for {
		for ; len(c.members) > 0; c.members = c.members[1:] {
			if c.members[0] <= n {
				return c.members[0], nil
			}
		}
		if len(c.pages) > 0 {
			if ^record.LastNumber(c.pages[0].Key) <= top {
				c.members = slices.Collect(Members(c.pages[0]))
			}
			c.pages = c.pages[1:]
		} else if c.ended {
			return 0, nil
		} else if err := c.scan(top); err != nil {
			return 0, err
		}
	}
}

// scan reads more at a time while the walk goes page by page, and little after a leap.
func (c *Cursor) scan(top uint64) (err error) {
	start := record.Key(c.prefix, ^top)
	if c.reach > 0 && c.lastTop <= top {
		start = record.After(record.Key(c.prefix, ^c.lastTop))
	}
	if c.reach = min(max(2*c.reach, fewestPages), mostPages); c.lastTop > top+PageSize {
		c.reach = fewestPages
	}
	c.pages, err = c.from.Scan(start, store.PrefixEnd(c.prefix), c.reach)
	if c.ended = len(c.pages) < c.reach; !c.ended {
		c.lastTop = ^record.LastNumber(c.pages[c.reach-1].Key)
	}
	return err
}

// Intersect returns the highest numbers up to n, at most limit of them, that are
// in all the sets and not in the excluded one, which may be nil. Each set leaps
// to where the others are, so the cost follows the sparsest.
func Intersect(sets []Descending, excluded *Cursor, n uint64, limit int) (common []uint64, err error) {
	for agreed, turn := 0, 0; n != 0 && len(common) < limit; turn++ {
		found, err := sets[turn%len(sets)].AtMost(n)
		if err != nil {
			return nil, err
		}
		if agreed++; found != n {
			n, agreed = found, 1
		}
		if agreed < len(sets) || n == 0 {
			continue
		}
		var barred uint64
		if excluded != nil {
			if barred, err = excluded.AtMost(n); err != nil {
				return nil, err
			}
		}
		if barred != n {
			common = append(common, n)
		}
		n, agreed = n-1, 0
	}
	return common, nil
}
