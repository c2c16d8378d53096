package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
)

// A shape says what load to apply. Transactions are numbered from 0; the number is their seq.
type shape struct {
	producers int // transactions in flight; 0 leaves it to the row
	bodyBytes int
	topics    int
	keys, ids bool
	retention time.Duration // for the rows; 0 keeps all
	rate      float64       // transactions begun a second; 0 is a closed loop
	window    int
	warmup    time.Duration
	duration  time.Duration

	// The rest is for the gateway alone.
	secured  bool                                // with a token and TLS
	total    uint64                              // stop after this many; 0 is no limit
	prefix   string                              // of topic names; empty picks a new one
	fields   func(dst []byte, seq uint64) []byte // appends more `"name":value,` to a half
	decision func(seq uint64) string             // nil commits all; "" leaves a half undecided
	stuck    func(seq uint64) bool               // the messages behind one that is never acknowledged
	asOrder  bool                                // the body is an order, an object with the usual string as its note
	dead     func(seq uint64) bool               // the messages that the consumer on a socket makes dead letters
}

func (s shape) String() string {
	text := fmt.Sprintf("bodies of %s", byteSize(s.bodyBytes))
	if s.topics > 1 {
		text += fmt.Sprintf(", %d topics", s.topics)
	}
	if s.keys {
		text += ", keys"
	}
	if s.ids {
		text += ", callers' ids"
	}
	if s.retention > 0 {
		text += ", kept for " + s.retention.String()
	}
	if s.secured {
		text += ", token and TLS"
	}
	if s.rate > 0 {
		text += fmt.Sprintf(", %.0f a second", s.rate)
	}
	return text
}

// withTopics settles the names of the topics: new ones, as a gateway may outlive the load.
func (s shape) withTopics() shape {
	s.prefix = cmp.Or(s.prefix, fmt.Sprintf("bench-%08x-", rand.Uint32()))
	return s
}

func (s shape) topicNames() (names []string) {
	for i := range s.topics {
		names = append(names, fmt.Sprint(s.prefix, i))
	}
	return names
}

// A body is a JSON string: a mark, its seq in hex, and noise. Nothing else on the wire holds the
// mark, and noise holds no quote, so a consumer finds what it needs without parsing.
const (
	seqMark      = '#'
	seqDigits    = 16
	minBodyBytes = 32
	maxBodyBytes = 4 << 20
)

// noise is far longer than a compressor's window, so random slices of it share no matches.
var noise = sync.OnceValue(func() []byte {
	text := make([]byte, 0, 4*maxBodyBytes)
	for len(text) < cap(text) {
		if c := byte('$' + rand.N('~'-'$'+1)); c != '\\' {
			text = append(text, c)
		}
	}
	return text
})

func (s *shape) noiseBytes() int { return s.bodyBytes - len(`"#"`) - seqDigits }

func (s *shape) appendBody(dst []byte, seq uint64) []byte {
	size := s.noiseBytes()
	start := rand.N(len(noise()) - size)
	dst = appendHex(append(dst, '"', seqMark), seq)
	return append(append(dst, noise()[start:start+size]...), '"')
}

// nextSeq finds the first body in data, and returns its seq and what follows that.
func nextSeq(data []byte) (seq uint64, rest []byte, found bool) {
	start := bytes.IndexByte(data, seqMark) + 1
	if start == 0 || len(data) < start+seqDigits {
		return 0, nil, false
	}
	var raw [8]byte
	_, err := hex.Decode(raw[:], data[start:start+seqDigits])
	return binary.BigEndian.Uint64(raw[:]), data[start+seqDigits:], err == nil
}

func appendHex(dst []byte, n uint64) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], n)
	return hex.AppendEncode(dst, raw[:])
}

// appendRandomID appends a UUID of version 4.
func appendRandomID(dst []byte) []byte {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	return append(dst, id.String()...)
}

func appendKey(dst []byte, seq uint64) []byte {
	return strconv.AppendUint(append(dst, "order-"...), seq, 10)
}
