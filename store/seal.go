package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"unsafe"
)

// SealBytes is how much longer a sealed value is than the value.
const SealBytes = crc32.Size

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal appends a checksum of the value, which is data from start on. It covers
// the key too, so a sound value that turns up under the wrong key is noticed.
func Seal(data []byte, start int, key string) []byte {
	return binary.BigEndian.AppendUint32(data, checksum(key, data[start:]))
}

// Unseal returns the value inside sealed, sharing its memory, or an ErrCorrupt
// that names the key.
func Unseal(key string, sealed []byte) ([]byte, error) {
	end := len(sealed) - SealBytes
	if end <= 0 {
		return nil, fmt.Errorf("%w: the value of key %q is empty", ErrCorrupt, key)
	}
	if binary.BigEndian.Uint32(sealed[end:]) != checksum(key, sealed[:end]) {
		return nil, fmt.Errorf("%w: the value of key %q fails its checksum", ErrCorrupt, key)
	}
	return sealed[:end:end], nil
}

func checksum(key string, value []byte) uint32 {
	keyBytes := unsafe.Slice(unsafe.StringData(key), len(key)) //nolint:gosec // Only read; a copy would go to the heap.
	return crc32.Update(crc32.Update(0, castagnoli, keyBytes), castagnoli, value)
}
