package txn

import (
	"crypto/rand"
	"hash"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/zeebo/xxh3"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/record"
)

type digest [16]byte

// Half is a valid half message, encoded and hashed so that the writer has
// little left to do.
type Half struct {
	ID       string
	Producer string
	// Bodies holds each message as the JSON object that consumers get, less the
	// fields that differ between deliveries.
	Bodies [][]byte

	relayed    bool
	generated  bool
	checkAfter time.Duration
	parts      []part
	manifest   string
	digest     digest
	compared   *comparison
}

// ParseHalf validates what a user sent, and gives the request's trace to each message that has none of its own.
func ParseHalf(sent *api.Half, trace api.Trace) (*Half, error) {
	messages, err := sent.Check()
	if err != nil {
		return nil, err
	}
	half := &Half{Producer: api.DefaultProducer, generated: sent.TxID == nil}
	if half.generated {
		half.ID = ulid.MustNew(ulid.Now(), rand.Reader).String()
	} else {
		half.ID = *sent.TxID
	}
	if sent.Producer != nil {
		half.Producer = *sent.Producer
	}
	if sent.CheckAfter != nil {
		half.checkAfter, _ = api.ParseWait("checkAfter", *sent.CheckAfter) // checked above
		half.checkAfter = max(half.checkAfter, 1)                          // at once; zero would mean the producer's setting
	}
	trace = sent.TraceOr(trace)
	for i := range messages {
		half.add(&messages[i], trace)
	}
	half.seal()
	return half, nil
}

func (h *Half) add(message *api.Message, trace api.Trace) {
	delay, deliverAt, _ := message.Timing() // checked already
	body, traced := encodeMessage(h.ID, len(h.Bodies), message, trace)
	p := part{
		topic: message.Topic, key: message.Key, tag: message.Tag,
		ordering: queue.Hash(message.OrderingKey), delay: delay, size: len(body),
		extras: extras{line: lineOf(message.Topic, message.OrderingKey), trace: traced},
	}
	if message.DeliverAt != nil {
		if p.deliverAt = 1; deliverAt.Unix() > 0 { // nanoseconds cannot hold the year 1
			p.deliverAt = deliverAt.UnixNano()
		}
	}
	h.Bodies, h.parts = append(h.Bodies, body), append(h.parts, p)
}

// seal encodes the manifest and computes the digest.
func (h *Half) seal() {
	h.manifest = encodeManifest(h.parts)
	hasher := hashers.Get().(*xxh3.Hasher)
	defer hashers.Put(hasher)
	hasher.Reset()
	h.writeAsSent(hasher)
	h.digest = hasher.Sum128().Bytes()
}

// A digest is compared only with that of the same producer's half of the same id.
// So nobody gains by a collision, and a quick hash will do.
var hashers = sync.Pool{New: func() any { return xxh3.New() }}

// writeAsSent leaves out what the gateway added, such as the request's
// trace, or a repeat from another trace would look different.
func (h *Half) writeAsSent(to hash.Hash) {
	sent := record.NewValue(96)
	for _, p := range h.parts {
		p = p.asSent()
		sent = p.appendTo(sent)
	}
	to.Write(sent)
	for i, body := range h.Bodies {
		traced := h.parts[i].trace
		to.Write(body[:traced.start])
		to.Write(body[traced.start+traced.size:])
	}
}

func (p part) asSent() part {
	p.size, p.line, p.trace = p.size-p.trace.size, lineID{}, span{}
	return p
}
