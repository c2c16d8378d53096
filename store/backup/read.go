package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/halfway/halfway/store"
)

// ErrInvalid marks a file that is not a whole, unaltered backup.
var ErrInvalid = errors.New("the backup is not usable")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Summary describes a sound backup.
type Summary struct {
	Records uint64
	TakenAt time.Time // zero if the backup does not say
}

// Verify reads a backup through.
func Verify(in io.Reader) (Summary, error) {
	return Read(in, func(store.Pair) error { return nil })
}

// Load puts a backup's records into an empty store. A file is known to be sound
// only at its end, so after an error the store must be thrown away.
func Load(in io.Reader, into store.Store) (Summary, error) {
	out := store.NewBulkWriter(into)
	summary, err := Read(in, out.Put)
	if err == nil {
		err = out.Flush()
	}
	return summary, err
}

// Read visits each record of a backup, and then checks the count and the hash.
func Read(in io.Reader, visit func(store.Pair) error) (summary Summary, err error) {
	r := &reader{in: bufio.NewReaderSize(in, bufferBytes), sum: sha256.New()}
	if summary.TakenAt, err = r.header(); err == nil {
		summary.Records, err = r.records(visit)
	}
	return summary, err
}

func (r *reader) records(visit func(store.Pair) error) (count uint64, err error) {
	for last := ""; ; count++ {
		key := string(r.text(store.MaxKeyBytes))
		if key == "" {
			return count, r.trailer(count)
		}
		value := r.text(store.MaxValueBytes)
		if r.err != nil {
			return count, r.err
		}
		if key <= last || !store.ValidKey(key) || len(value) == 0 {
			return count, invalid("it has been altered: record %d is malformed or out of order", count+1)
		}
		if err := visit(store.Pair{Key: key, Value: value}); err != nil {
			return count, err
		}
		last = key
	}
}

// reader hashes what it reads. After a fault it yields zeros.
type reader struct {
	in  *bufio.Reader
	sum hash.Hash
	err error
}

func (r *reader) header() (takenAt time.Time, err error) {
	start, err := r.in.Peek(len(headerLayout) + 8)
	if err != nil && !errors.Is(err, io.EOF) {
		return takenAt, err
	}
	var found int
	if _, err := fmt.Sscanf(string(start), headerLayout, &found); err != nil || found < 1 || !bytes.HasPrefix(start, fmt.Appendf(nil, headerLayout, found)) {
		return takenAt, invalid("it does not begin as a Halfway backup does")
	}
	if found > format {
		return takenAt, invalid("it is in format %d, and this gateway reads up to format %d: run a newer gateway", found, format)
	}
	if r.take(bytes.IndexByte(start, '\n') + 1); found >= 2 {
		takenAt = time.UnixMilli(int64(r.number())).UTC()
	}
	return takenAt, r.err
}

func (r *reader) take(size int) []byte {
	if r.err != nil {
		return nil
	}
	data := make([]byte, size)
	if _, r.err = io.ReadFull(r.in, data); errors.Is(r.err, io.EOF) || errors.Is(r.err, io.ErrUnexpectedEOF) {
		r.err = invalid("it is cut short, or has been altered: take it again")
	}
	if r.err != nil {
		return nil
	}
	r.sum.Write(data)
	return data
}

func (r *reader) number() uint64 {
	ahead, _ := r.in.Peek(binary.MaxVarintLen64) // take meets the error
	n, size := binary.Uvarint(ahead)
	if size <= 0 {
		r.take(binary.MaxVarintLen64 + 1)
		r.err = cmp.Or(r.err, invalid("it has been altered: a length is malformed"))
		return 0
	}
	r.take(size)
	return n
}

func (r *reader) text(most uint64) []byte {
	size := r.number()
	if size > most {
		r.err = cmp.Or(r.err, invalid("it has been altered: a record claims %d bytes", size))
		return nil
	}
	return r.take(int(size))
}

func (r *reader) trailer(count uint64) error {
	stated := r.number()
	computed := r.sum.Sum(nil)
	stored := r.take(sha256.Size)
	_, end := r.in.ReadByte()
	switch {
	case r.err != nil:
		return r.err
	case stated != count || !bytes.Equal(stored, computed):
		return invalid("it has been altered: its checksum does not match")
	case end == nil:
		return invalid("it has been altered: more follows its end")
	case !errors.Is(end, io.EOF):
		return end
	}
	return nil
}
