// Package backup is the file that holds one snapshot of a store.
//
// It is a line of text that names the format, when it was taken in Unix milliseconds
// (from format 2 on), each record in key order as two length-prefixed strings, a zero
// length, the count of records, and the SHA-256 of all that. Numbers are unsigned varints.
package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/halfway/halfway/store"
)

const (
	format       = 2
	headerLayout = "halfway backup %d\n"

	pageRecords = 2048
	pageBytes   = 4 << 20
	bufferBytes = 256 << 10
)

// Write streams the records with from <= key < to, and returns their count.
func Write(out io.Writer, snapshot store.Snapshot, from, to string) (count uint64, err error) {
	sum := sha256.New()
	buffer := bufio.NewWriterSize(io.MultiWriter(out, sum), bufferBytes)
	// The buffer keeps its first error for Flush.
	number := func(n uint64) { _, _ = buffer.Write(binary.AppendUvarint(buffer.AvailableBuffer(), n)) }
	_, _ = fmt.Fprintf(buffer, headerLayout, format)
	number(uint64(time.Now().UnixMilli()))
	for {
		page, err := snapshot.ScanBytes(from, to, pageRecords, pageBytes)
		if err != nil {
			return count, err
		}
		if len(page) == 0 {
			break
		}
		for _, pair := range page {
			number(uint64(len(pair.Key)))
			_, _ = buffer.WriteString(pair.Key)
			number(uint64(len(pair.Value)))
			_, _ = buffer.Write(pair.Value)
		}
		if err := buffer.Flush(); err != nil {
			return count, err
		}
		count, from = count+uint64(len(page)), page[len(page)-1].Key+"\x00"
	}
	number(0)
	number(count)
	if err := buffer.Flush(); err != nil {
		return count, err
	}
	_, err = out.Write(sum.Sum(nil))
	return count, err
}
