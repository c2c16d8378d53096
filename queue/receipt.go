package queue

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

const (
	receiptBytes = 24
	checkedBytes = 20
)

// Receipt names one lease of one message, in one generation of one group.
type Receipt struct {
	generation uint64
	offset     int64
	lease      uint32
}

// Receipts writes and reads the receipts of one group. A checksum that covers
// the group's names tells a mangled or misdirected receipt from a stale one.
type Receipts struct{ seed uint32 }

// ReceiptsOf returns the codec for a group.
func ReceiptsOf(address Address) Receipts {
	return Receipts{seed: crc32.ChecksumIEEE([]byte(address.Topic + "/" + address.Group))}
}

// Append adds a receipt's text, which needs no escaping in JSON.
func (r Receipts) Append(text []byte, receipt Receipt) []byte {
	// The raw bytes are built in text's spare room, past where their encoding will go.
	// A buffer of their own would escape to the heap through crc32, once for each delivery.
	end := len(text) + base64.RawURLEncoding.EncodedLen(receiptBytes)
	text = slices.Grow(text, end+receiptBytes-len(text))
	raw := binary.BigEndian.AppendUint64(text[end:end], receipt.generation)
	raw = binary.BigEndian.AppendUint64(raw, uint64(receipt.offset))
	raw = binary.BigEndian.AppendUint32(raw, receipt.lease)
	raw = binary.BigEndian.AppendUint32(raw, crc32.Update(r.seed, crc32.IEEETable, raw))
	return base64.RawURLEncoding.AppendEncode(text, raw)
}

// Parse reads what Append wrote.
func (r Receipts) Parse(text string) (receipt Receipt, ok bool) {
	if len(text) != base64.RawURLEncoding.EncodedLen(receiptBytes) {
		return receipt, false
	}
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != receiptBytes ||
		binary.BigEndian.Uint32(raw[checkedBytes:]) != crc32.Update(r.seed, crc32.IEEETable, raw[:checkedBytes]) {
		return receipt, false
	}
	return Receipt{
		generation: binary.BigEndian.Uint64(raw),
		offset:     int64(binary.BigEndian.Uint64(raw[8:])),
		lease:      binary.BigEndian.Uint32(raw[16:]),
	}, true
}
