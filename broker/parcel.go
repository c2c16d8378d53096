package broker

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

// Messages on their way out share a budget of memory, so that readers who never
// read cannot exhaust it. Small parcels go without, so that those readers
// cannot stall the rest.
const (
	outboundBytes = 32 << 20
	smallParcel   = 16 << 10
	frameBytes    = 256 << 10
	answerBytes   = 4 << 20
	// envelopeBytes is about what a delivery adds to a stored message.
	envelopeBytes = 128
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Parcel is JSON that carries messages. Release it once it has been sent.
type Parcel struct {
	JSON []byte

	broker *Broker
	weight int64
	buffer *[]byte
}

// Release gives the parcel's memory back.
func (p *Parcel) Release() {
	if p.weight > 0 {
		p.broker.shared.outbound.Release(p.weight)
	}
	if p.buffer != nil && cap(p.JSON) <= 2*frameBytes {
		*p.buffer = p.JSON[:0]
		buffers.Put(p.buffer)
	}
	*p = Parcel{}
}

func (p *Parcel) unless(err error) (*Parcel, error) {
	if err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}

func (b *Broker) newParcel(ctx context.Context, size int) (*Parcel, error) {
	parcel := &Parcel{broker: b}
	if size > smallParcel {
		parcel.weight = min(int64(size), outboundBytes)
		if err := b.shared.outbound.Acquire(ctx, parcel.weight); err != nil {
			return nil, err
		}
	}
	return parcel, nil
}

// shipment is a run of messages to be written as the array that ends a JSON object.
type shipment struct {
	opening string // the object, up to the array's bracket
	count   int
	entry   func(i int) *queue.Entry
	// extra appends the fields that this kind of reader gets, each with a comma after.
	extra func(out []byte, i int) []byte
	limit int // in bytes; the first message goes whatever its size
}

func (s *shipment) fit(limit int) (count, size int) {
	for ; count < s.count; count++ {
		next := s.entry(count).Size + envelopeBytes
		if count > 0 && size+next > limit {
			break
		}
		size += next
	}
	return count, size
}

// pack splices stored messages into a parcel, and leaves the object open after
// the array. It packs at least the first message, or fails over that one.
func (b *Broker) pack(ctx context.Context, s shipment) (parcel *Parcel, packed int, err error) {
	count, size := s.fit(s.limit)
	if s.limit == frameBytes && size > smallParcel && b.shared.outbound.TryAcquire(int64(size)) {
		parcel = &Parcel{broker: b, weight: int64(size)}
	} else {
		if s.limit == frameBytes { // the rest can follow in other frames
			count, size = s.fit(smallParcel)
		}
		if parcel, err = b.newParcel(ctx, size); err != nil {
			return nil, 0, err
		}
	}
	refs := make([]queue.Ref, count)
	for i := range refs {
		refs[i] = s.entry(i).Ref
	}
	bodies, err := b.bodies(refs)
	if err != nil && count > 1 {
		bodies, err = b.bodies(refs[:1]) // the fault may lie further on
	}
	if err == nil && count > 0 && bodies[0] == nil {
		err = missingBody(refs[0])
	}
	if err != nil {
		parcel.Release()
		return nil, 0, err
	}

	var out []byte
	if size > smallParcel && size <= frameBytes {
		parcel.buffer = buffers.Get().(*[]byte)
		out = *parcel.buffer
	}
	out = append(slices.Grow(out, len(s.opening)+size+64), s.opening...)
	for ; packed < len(bodies) && bodies[packed] != nil; packed++ {
		if packed > 0 {
			out = append(out, ',')
		}
		entry := s.entry(packed)
		out = strconv.AppendInt(append(out, `{"offset":`...), entry.Offset, 10)
		out = append(appendTime(append(out, `,"committedAt":`...), entry.CommittedAt), ',')
		if s.extra != nil {
			out = s.extra(out, packed)
		}
		out = append(out, bodies[packed][1:]...)
	}
	out = append(out, ']')
	parcel.JSON = out
	return parcel, packed, nil
}

// close ends the object. A next offset becomes its cursor.
func (p *Parcel) close(next int64) *Parcel {
	if next != 0 {
		p.JSON = append(strconv.AppendInt(append(p.JSON, `,"nextCursor":"`...), next, 10), '"')
	}
	p.JSON = append(p.JSON, '}')
	return p
}

func appendTime(out []byte, stamp int64) []byte {
	return append(writer.Time(stamp).AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
}

// retryIfRemoved repeats a read that found a record missing, since retention
// may have removed it between the writer's answer and the read. Real damage
// fails every time.
func retryIfRemoved(read func() (*Parcel, error)) (parcel *Parcel, err error) {
	const attempts = 5
	for range attempts {
		if parcel, err = read(); !errors.Is(err, store.ErrCorrupt) {
			break
		}
	}
	return parcel, err
}
