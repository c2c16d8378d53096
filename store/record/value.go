package record

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/halfway/halfway/store"
)

// Value is a record being encoded: varints and length-prefixed strings, in an
// order that its reader knows. The store adds the checksum.
type Value []byte

// NewValue starts a value with room for size bytes.
func NewValue(size int) Value { return make(Value, 0, size) }

// Uint appends an unsigned number.
func (v Value) Uint(n uint64) Value { return binary.AppendUvarint(v, n) }

// Int appends a signed number.
func (v Value) Int(n int64) Value { return binary.AppendVarint(v, n) }

// Count appends a small number that is never negative.
func (v Value) Count(n int) Value { return v.Uint(uint64(n)) }

// Text appends a string.
func (v Value) Text(s string) Value { return append(v.Count(len(s)), s...) }

// Bool appends a flag.
func (v Value) Bool(b bool) Value {
	if b {
		return v.Uint(1)
	}
	return v.Uint(0)
}

// Fields reads a Value back. After a fault it yields zeros, and Close reports it.
type Fields struct {
	rest   []byte
	faulty bool
	shared bool // rest never changes, so strings need no copy
}

// Read starts on a stored value. A nil one is a record that is missing.
func Read(value []byte) Fields { return Fields{rest: value, faulty: value == nil} }

// ReadShared is Read for a value that never changes. The strings that it reads
// cost nothing, and each keeps all of the value in memory.
func ReadShared(value []byte) Fields { return Fields{rest: value, faulty: value == nil, shared: true} }

// ReadString is ReadShared for a value that is held in a string.
func ReadString(value string) Fields {
	return ReadShared(unsafe.Slice(unsafe.StringData(value), len(value))) //nolint:gosec // It is only read.
}

// Uint reads an unsigned number.
func (f *Fields) Uint() uint64 {
	if len(f.rest) > 0 && f.rest[0] < 0x80 { // most are one byte
		n := f.rest[0]
		f.rest = f.rest[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.rest, f.faulty = nil, true
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

// Int reads a signed number.
func (f *Fields) Int() int64 {
	zigzag := f.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Count reads a number that must not exceed most.
func (f *Fields) Count(most int) int {
	n := f.Uint()
	if n > uint64(most) {
		f.rest, f.faulty = nil, true
		return 0
	}
	return int(n)
}

// Bytes reads a string without copying it.
func (f *Fields) Bytes() []byte {
	size := f.Uint()
	if size > uint64(len(f.rest)) {
		f.rest, f.faulty = nil, true
		return nil
	}
	text := f.rest[:size:size]
	f.rest = f.rest[size:]
	return text
}

// Text reads a string.
func (f *Fields) Text() string {
	text := f.Bytes()
	if f.shared {
		return unsafe.String(unsafe.SliceData(text), len(text)) //nolint:gosec // See ReadShared.
	}
	return string(text)
}

// Bool reads a flag.
func (f *Fields) Bool() bool { return f.Count(1) == 1 }

// Left is how many bytes have not been read.
func (f *Fields) Left() int { return len(f.rest) }

// More reports whether fields remain.
func (f *Fields) More() bool { return len(f.rest) > 0 }

// Close reports a record that was missing, short or overlong, by its key.
func (f *Fields) Close(what, key string) error {
	if f.faulty || f.More() {
		return Damaged("%s (key %q) is missing or unreadable", what, key)
	}
	return nil
}

// Damaged describes a record that is not as it was written.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", store.ErrCorrupt, fmt.Sprintf(format, args...))
}
