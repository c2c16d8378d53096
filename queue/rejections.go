package queue

import (
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// rejectionSpan is how many offsets one record of rejections covers at most.
const rejectionSpan = 2048

// rejections is the record that a group is adding to. A body may be gone by the
// time its standing is asked for, so the history has to say what the filter passed over.
type rejections struct {
	stretch
	bits []byte
}

// noteRejected is called in the order of the log. The round ends with saveRejections.
func (d *dispatch) noteRejected(b *writer.Batch, offset int64) {
	r := &d.rejections
	if r.first == 0 || offset >= r.first+rejectionSpan {
		d.saveRejections(b)
		*r = rejections{stretch: stretch{first: offset}}
	}
	index := offset - r.first
	for int64(len(r.bits)) <= index/8 {
		r.bits = append(r.bits, 0)
	}
	r.bits[index/8] |= 1 << (index % 8)
	d.rejectedUpTo = offset + 1
}

// saveRejections replaces the stored record, whose key holds its end.
func (d *dispatch) saveRejections(b *writer.Batch) {
	r := &d.rejections
	if d.rejectedUpTo <= r.end {
		return
	}
	h := &d.topic.ensureHistories(b).rejections
	if r.end != 0 {
		b.Delete(h.key(r.end, d.generation))
	}
	r.end = d.rejectedUpTo
	d.topic.addHistory(b, h, r.end, d.generation, historyHead{stretch: r.stretch, at: b.Stamp()}.value().Text(string(r.bits)))
}

// rejectedIn returns the generations whose filter passed over a message.
func (t *topic) rejectedIn(b *writer.Batch, offset int64) (map[uint64]bool, error) {
	if t.histories == nil {
		return nil, nil
	}
	generations, h := map[uint64]bool{}, &t.histories.rejections
	for pair, err := range record.Range(b, h.key(offset+1, 0), h.key(offset+1+rejectionSpan, 0), sweepStep) {
		if err != nil {
			return nil, err
		}
		head, fields := readHistoryHead(pair)
		bits, index := fields.Bytes(), offset-head.first
		if err := fields.Close("a filter's verdicts", pair.Key); err != nil {
			return nil, err
		}
		if index >= 0 && index/8 < int64(len(bits)) && bits[index/8]&(1<<(index%8)) != 0 {
			generations[record.LastNumber(pair.Key)] = true
		}
	}
	return generations, nil
}
