package engine

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/halfway/halfway/store/record"
)

// inlineBytes is the longest value that is stored beside its key.
const inlineBytes = 512

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// pointer leads to a long value or to a page. The zero pointer leads nowhere.
type pointer struct {
	Extent
	sum uint32
}

func (p pointer) isSet() bool { return p.Segment != 0 }

func (p pointer) appendTo(out record.Value) record.Value {
	out = out.Uint(uint64(p.Segment)).Uint(uint64(p.Block)).Uint(uint64(p.Offset)).Uint(uint64(p.Length))
	return out.Uint(uint64(p.sum))
}

func readPointer(fields *record.Fields) pointer {
	address := Address{Segment: readUint32(fields), Block: readUint32(fields)}
	return pointer{Extent{Address: address, Offset: readUint32(fields), Length: readUint32(fields)}, readUint32(fields)}
}

func readUint32(fields *record.Fields) uint32 { return uint32(min(fields.Uint(), math.MaxUint32)) }

// value is a short value itself, or the way to a long one. The zero value is a deletion.
type value struct {
	inline []byte
	at     pointer
}

func (v *value) deleted() bool { return v.inline == nil && !v.at.isSet() }

// entry is a line of the log or of a page.
type entry struct {
	key string
	value
	// below is set in a branch page, where at leads to a child.
	below segmentRange
}

// segmentRange covers every segment that a page points into, at any depth. It
// lets a checkpoint find what still lives in a segment without reading the whole tree.
type segmentRange struct{ first, last uint32 }

func (r *segmentRange) include(first, last uint32) {
	if first == 0 {
		return
	}
	if r.first == 0 || first < r.first {
		r.first = first
	}
	r.last = max(r.last, last)
}

// The byte after an entry's key says what follows.
const (
	kindDeleted = iota
	kindInline
	kindPointer
	kindPointerWithRange
)

// size is the most that the entry takes when encoded.
func (e *entry) size() int {
	if e.at.isSet() {
		return len(e.key) + 3 + 7*binary.MaxVarintLen32
	}
	return len(e.key) + len(e.inline) + 5
}

func (e *entry) appendTo(out record.Value) record.Value {
	switch out = out.Text(e.key); {
	case e.inline != nil:
		return append(out.Uint(kindInline).Count(len(e.inline)), e.inline...)
	case !e.at.isSet():
		return out.Uint(kindDeleted)
	case e.below.first == 0:
		return e.at.appendTo(out.Uint(kindPointer))
	}
	return e.at.appendTo(out.Uint(kindPointerWithRange)).Uint(uint64(e.below.first)).Uint(uint64(e.below.last))
}

// readEntry is fastest on fields from record.ReadShared.
func readEntry(fields *record.Fields) (e entry) {
	e.key = fields.Text()
	switch fields.Count(kindPointerWithRange) {
	case kindInline:
		e.inline = fields.Bytes()
	case kindPointer:
		e.at = readPointer(fields)
	case kindPointerWithRange:
		e.at, e.below = readPointer(fields), segmentRange{readUint32(fields), readUint32(fields)}
	}
	return e
}

// block is data that is being put together for an address.
type block struct {
	Address
	data []byte
}

func (b *block) add(data []byte, sum uint32) pointer {
	at := pointer{Extent{Address: b.Address, Offset: uint32(len(b.data)), Length: uint32(len(data))}, sum}
	b.data = append(b.data, data...)
	return at
}
