package load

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

	"github.com/halfway/halfway/bench/internal/options"
)

// A Shape says what load to apply. Transactions are numbered from 0; the number is their seq.
type Shape struct {
	Producers int // transactions in flight; 0 leaves it to the row
	BodyBytes int
	Topics    int
	Keys, IDs bool
	Retention time.Duration // for the rows; 0 keeps all
	Rate      float64       // transactions begun a second; 0 is a closed loop
	Window    int
	warmup    time.Duration
	Duration  time.Duration

	// The rest is for the gateway alone.
	Total    uint64                              // stop after this many; 0 is no limit
	Prefix   string                              // of topic names; empty picks a new one
	Fields   func(dst []byte, seq uint64) []byte // appends more `"name":value,` to a half
	Decision func(seq uint64) string             // nil commits all; "" leaves a half undecided
	AsOrder  bool                                // the body is an order, an object with the usual string as its note
	Dead     func(seq uint64) bool               // the messages that the consumer on a socket makes dead letters
}

func (s Shape) String() string {
	text := fmt.Sprintf("bodies of %s", options.ByteSize(s.BodyBytes))
	if s.Topics > 1 {
		text += fmt.Sprintf(", %d topics", s.Topics)
	}
	if s.Keys {
		text += ", keys"
	}
	if s.IDs {
		text += ", callers' ids"
	}
	if s.Retention > 0 {
		text += ", kept for " + s.Retention.String()
	}
	if s.Rate > 0 {
		text += fmt.Sprintf(", %.0f a second", s.Rate)
	}
	return text
}

// WithTopics settles the names of the topics: new ones, as a gateway may outlive the load.
func (s Shape) WithTopics() Shape {
	s.Prefix = cmp.Or(s.Prefix, fmt.Sprintf("bench-%08x-", rand.Uint32()))
	return s
}

func (s Shape) TopicNames() (names []string) {
	for i := range s.Topics {
		names = append(names, fmt.Sprint(s.Prefix, i))
	}
	return names
}

// A body is a JSON string: a mark, its seq in hex, and noise. Nothing else on the wire holds the
// mark, and noise holds no quote, so a consumer finds what it needs without parsing.
const (
	seqMark   = '#'
	seqDigits = 16
)

// noise is far longer than a compressor's window, so random slices of it share no matches.
var noise = sync.OnceValue(func() []byte {
	text := make([]byte, 0, 4*options.MaxBodyBytes)
	for len(text) < cap(text) {
		if c := byte('$' + rand.N('~'-'$'+1)); c != '\\' {
			text = append(text, c)
		}
	}
	return text
})

// NoiseBytes is the length of a body after its seq.
func (s *Shape) NoiseBytes() int { return s.BodyBytes - len(`"#"`) - seqDigits }

// AppendBody appends a transaction's body, quotes included.
func (s *Shape) AppendBody(dst []byte, seq uint64) []byte {
	size := s.NoiseBytes()
	start := rand.N(len(noise()) - size)
	dst = AppendHex(append(dst, '"', seqMark), seq)
	return append(append(dst, noise()[start:start+size]...), '"')
}

// NextSeq finds the first body in data, and returns its seq and what follows that.
func NextSeq(data []byte) (seq uint64, rest []byte, found bool) {
	start := bytes.IndexByte(data, seqMark) + 1
	if start == 0 || len(data) < start+seqDigits {
		return 0, nil, false
	}
	var raw [8]byte
	_, err := hex.Decode(raw[:], data[start:start+seqDigits])
	return binary.BigEndian.Uint64(raw[:]), data[start+seqDigits:], err == nil
}

func AppendHex(dst []byte, n uint64) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], n)
	return hex.AppendEncode(dst, raw[:])
}

// AppendRandomID appends a UUID of version 4.
func AppendRandomID(dst []byte) []byte {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	return append(dst, id.String()...)
}

// AppendKey appends a transaction's business key.
func AppendKey(dst []byte, seq uint64) []byte {
	return strconv.AppendUint(append(dst, "order-"...), seq, 10)
}

// NewShape is the load that the flags ask for. It lasts for usual, unless they say otherwise.
func NewShape(o *options.Options, usual time.Duration) Shape {
	return Shape{
		Producers: o.Producers, BodyBytes: int(o.Body), Topics: o.Topics, Keys: o.Keys, IDs: o.IDs, Retention: o.Retention,
		Rate: o.Rate, Window: o.Window, warmup: o.Warmup, Duration: cmp.Or(o.Duration, usual),
	}
}
