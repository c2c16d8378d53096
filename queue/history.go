package queue

import (
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// A topic's history tells what became of the messages that its groups no longer
// hold. An ack writes nothing to it. It has three kinds of record:
//
//   - a pass, written when a seek or a change of tags ends one;
//   - rejections, written as a group's filter passes over messages;
//   - a discard, written when a dead letter is deleted or redriven, and removed
//     if the group acks the message after all.
//
// So a message was acked if some pass settled it and it has no discard.

// pass is a stretch of the log that a group's cursor crossed with the same tags.
// It settled each message that the tags take, except those in the rejections or the
// unsettled set of its generation. A seek leaves that set stored for this purpose.
type pass struct {
	stretch
	group      uint64
	generation uint64
	tags       Tags
}

// historyHead opens each kind of record. The key holds the stretch's end.
type historyHead struct {
	stretch        // the messages that the record speaks of
	at      int64  // none of them joined the log later
	owned   string // a prefix of keys that go with the record, or empty
}

func (h historyHead) value() record.Value {
	return record.NewValue(48).Int(h.first).Int(h.at).Text(h.owned)
}

func readHistoryHead(pair store.Pair) (historyHead, record.Fields) {
	fields := record.Read(pair.Value)
	end := int64(record.LastNumber(pair.Key[:len(pair.Key)-8]))
	return historyHead{stretch{fields.Int(), end}, fields.Int(), fields.Text()}, fields
}

// history is a topic's records of one kind, in the order of their ends.
type history struct {
	prefix string
	// resume is where the next clean-up starts. The records before it are gone,
	// or speak of a pinned entry.
	resume string
	// cleanedTo is the log's first offset when a clean-up last left nothing to wait for.
	cleanedTo int64
	notBefore int64
}

// histories are made for a topic when it first needs one.
type histories struct{ passes, rejections, discards history }

func (t *topic) ensureHistories(b *writer.Batch) *histories {
	if t.histories == nil {
		t.histories = newHistories(t.id)
		t.save(b)
	}
	return t.histories
}

func newHistories(topicID uint64) *histories {
	return &histories{
		passes:     history{prefix: record.Key(record.Pass, topicID)},
		rejections: history{prefix: record.Key(record.Rejected, topicID)},
		discards:   history{prefix: record.Key(record.Discard, topicID)},
	}
}

func (h *histories) all() []*history {
	if h == nil {
		return nil
	}
	return []*history{&h.passes, &h.rejections, &h.discards}
}

func (h *history) key(end int64, id uint64) string { return record.Key(h.prefix, uint64(end), id) }

// reviewFrom makes the next clean-up look again at the records that end there or later.
func (h *history) reviewFrom(end int64) { h.resume, h.cleanedTo = min(h.resume, h.key(end, 0)), 0 }

func (t *topic) addHistory(b *writer.Batch, h *history, end int64, id uint64, value []byte) {
	b.Put(h.key(end, id), value)
	h.reviewFrom(end)
	t.wakeSweeper(b)
}

func (g *group) openPass() pass {
	return pass{stretch{g.passFrom, g.cursor}, g.id, g.generation, g.Tags}
}

// endPass stores the open pass. With abandon the generation ends too, and its
// unsettled set passes to the record. The caller saves the group's settings.
func (g *group) endPass(b *writer.Batch, abandon bool) {
	p, t := g.openPass(), g.topic
	head := historyHead{stretch: p.stretch, at: b.Stamp()}
	if least, found := g.offsets.Least(0); found && abandon {
		head.first, head.owned = min(p.first, int64(least)), g.unsettledPrefix()
	}
	if p.first < p.end || head.owned != "" {
		value := p.tags.appendTo(head.value().Int(p.first).Uint(p.group).Uint(p.generation))
		t.addHistory(b, &t.ensureHistories(b).passes, p.end, t.queue.newID(b), value)
	}
	g.passFrom = g.cursor
}

func decodePass(pair store.Pair) (pass, error) {
	head, fields := readHistoryHead(pair)
	p := pass{stretch{fields.Int(), head.end}, fields.Uint(), fields.Uint(), readTags(&fields)}
	return p, fields.Close("a group's history", pair.Key)
}

func (g *group) discardKey(offset int64) string {
	return record.Key(record.Discard, g.topic.id, uint64(offset+1), g.id)
}

func (g *group) noteDiscard(b *writer.Batch, entry Entry) {
	head := historyHead{stretch: stretch{entry.Offset, entry.Offset + 1}, at: entry.JoinedAt}
	g.topic.addHistory(b, &g.topic.ensureHistories(b).discards, head.end, g.id, head.value())
	if it := g.items[entry.Offset]; it != nil {
		it.mayHaveDiscard = true
	}
	if entry.Offset > g.lastDiscard {
		g.lastDiscard = entry.Offset
		g.saveSettings(b)
	}
}

// cleanHistory deletes a step of the records whose messages are all removed, and
// older than the retention of transactions. It returns when to call it again.
func (t *topic) cleanHistory(b *writer.Batch, h *history) (again int64, err error) {
	switch {
	case h.cleanedTo == t.First:
		return writer.Never, nil
	case b.Now() < h.notBefore && !t.Deleted:
		return h.notBefore, nil
	}
	pairs, err := b.Scan(max(h.resume, h.prefix), h.key(t.First+1, 0), sweepStep)
	if err != nil {
		return 0, err
	}
	for _, pair := range pairs {
		head, _ := readHistoryHead(pair)
		b.Want(t.pinnedEntryKey(head.end - 1))
	}
	b.Fetch()
	h.notBefore = nextSweep(b)
	for _, pair := range pairs {
		if b.Full() {
			return b.Now(), nil
		}
		head, _ := readHistoryHead(pair)
		if wait := head.at - b.Ago(t.queue.config.Retention); wait > 0 && !t.Deleted {
			return b.Now() + wait, nil
		}
		pinned, err := t.anyPinned(b, head.stretch)
		if err != nil {
			return 0, err
		}
		if !pinned {
			b.Delete(pair.Key)
			if head.owned != "" {
				t.queue.garbage.add(b, head.owned)
			}
		}
		h.resume = record.After(pair.Key)
	}
	if len(pairs) == sweepStep {
		h.notBefore = 0
		return b.Now(), nil
	}
	h.cleanedTo = t.First
	return writer.Never, nil
}
