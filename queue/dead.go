package queue

import (
	"errors"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// DeadLetter is a message that one group gave up on.
type DeadLetter struct {
	Entry
	Attempts int
	Reason   string
	DeadAt   int64

	unjudged bool // the group's filter could not judge it
}

func decodeDeadLetter(key string, value []byte) (DeadLetter, error) {
	fields := record.Read(value)
	letter := DeadLetter{Entry: readEntry(&fields, key), Attempts: fields.Count(mostAttempts), Reason: fields.Text(), DeadAt: fields.Int()}
	letter.unjudged = fields.More() && fields.Bool()
	return letter, fields.Close("a dead letter", key)
}

func (g *group) deadPrefix() string { return record.Key(record.Dead, g.deadList) }
func (g *group) deadKey(offset int64) string {
	return record.Key(record.Dead, g.deadList, uint64(offset))
}

func (g *group) bury(b *writer.Batch, it *item) {
	// After a seek back the message may be a dead letter already. If that one is
	// unreadable, it is replaced all the same.
	if earlier, err := g.findDead(b, it.Offset); earlier == nil && err == nil {
		g.dead++
	}
	g.putDead(b, DeadLetter{Entry: it.Entry, Attempts: it.spent, Reason: it.reason})
	g.forget(b, it)
}

func (g *group) putDead(b *writer.Batch, letter DeadLetter) {
	value := letter.appendTo(record.NewValue(128)).Count(letter.Attempts).Text(letter.Reason).Int(b.Stamp())
	b.Put(g.deadKey(letter.Offset), value.Bool(letter.unjudged))
}

func (g *group) findDead(from store.Reader, offset int64) (*DeadLetter, error) {
	if g.dead == 0 {
		return nil, nil
	}
	key := g.deadKey(offset)
	value, err := record.Get(from, key)
	if value == nil {
		return nil, err
	}
	letter, err := decodeDeadLetter(key, value)
	if err != nil {
		return nil, err
	}
	return &letter, nil
}

func (g *group) removeDead(b *writer.Batch, offset int64) {
	b.Delete(g.deadKey(offset))
	g.dead--
	g.advanced(b)
	if offset < g.topic.First {
		g.topic.reviewPinnedEntries(b)
	}
}

// DeadLetters lists up to limit of a group's dead letters, from an offset.
func (q *Queue) DeadLetters(b *writer.Batch, address Address, from int64, limit int) ([]DeadLetter, error) {
	g, err := q.findGroup(address)
	if err != nil {
		return nil, err
	}
	pairs, err := b.Scan(g.deadKey(from), store.PrefixEnd(g.deadPrefix()), limit)
	letters := make([]DeadLetter, len(pairs))
	for i := 0; i < len(pairs) && err == nil; i++ {
		letters[i], err = decodeDeadLetter(pairs[i].Key, pairs[i].Value)
	}
	return letters, err
}

// Redrive is a redrive in progress. With All it takes every dead letter that
// the group had read when it began, and otherwise those at Places.
type Redrive struct {
	Address Address
	All     bool
	Places  []Place
	// Discard gives the dead letters up instead.
	Discard bool
	// DeadBefore, if set, leaves alone the letters that died at that time or later.
	DeadBefore *time.Time
	// DryRun counts the letters and leaves them.
	DryRun bool
	Result api.Redriven
	// Unjudged, when a step is done, lists dead letters that Filter has to judge
	// before the redrive can go on. Add their verdicts, and call again.
	Unjudged []Entry
	Filter   *filter.Filter

	verdicts  map[int64]Verdict
	next, end int64
}

// Add gives the verdicts on the first of r.Unjudged.
func (r *Redrive) Add(verdicts []Verdict) {
	for _, verdict := range verdicts {
		r.verdicts[r.Unjudged[0].Offset], r.Unjudged = verdict, r.Unjudged[1:]
	}
}

// needsVerdicts fills r.Unjudged, unless it has all the verdicts for a step. What
// a filter could not judge has to pass the present one, or a redrive would bypass it.
func (r *Redrive) needsVerdicts(b *writer.Batch, g *group, step []Place) bool {
	if g.Filter == nil || r.Discard {
		return false
	}
	var unjudged []Entry
	known := true
	for _, place := range step {
		if letter, _ := g.findDead(b, place.Offset); letter != nil && letter.unjudged { // take reports an error
			_, has := r.verdicts[place.Offset]
			unjudged, known = append(unjudged, letter.Entry), known && has && r.Filter == g.Filter
		}
	}
	if !known {
		r.Unjudged, r.Filter, r.verdicts = unjudged, g.Filter, map[int64]Verdict{}
	}
	return !known
}

// Redrive offers dead letters again, with no attempt spent, until the group holds
// all that it may. It does one step, and must be called again until it is done.
func (q *Queue) Redrive(b *writer.Batch, r *Redrive) (done bool, err error) {
	g, err := q.findGroup(r.Address)
	if err != nil {
		return true, err
	}
	if r.All && len(r.Places) == 0 {
		if err := r.listMore(b, g); err != nil {
			return true, err
		}
	}
	step := r.Places[:min(len(r.Places), api.MaxPageItems)]
	for _, place := range step {
		b.Want(g.deadKey(place.Offset))
	}
	b.Fetch()
	if r.needsVerdicts(b, g, step) {
		return true, nil
	}
	full := func() bool { return !r.Discard && (len(g.items) >= maxActive || g.blocked()) }
	for _, place := range step {
		if full() || b.Full() {
			break
		}
		if r.Places = r.Places[1:]; place.Topic == g.topic.id {
			if err := r.take(b, g, place.Offset); err != nil {
				return true, err
			}
		}
	}
	b.Soon(&g.timer)
	r.Result.Remaining = g.dead
	return full() || !r.All && len(r.Places) == 0, nil
}

func (r *Redrive) listMore(b *writer.Batch, g *group) error {
	if r.end == 0 {
		r.end = g.topic.Next
	}
	pairs, err := b.Scan(g.deadKey(r.next), g.deadKey(r.end), sweepStep)
	for _, offset := range offsetsOf(pairs) {
		r.Places, r.next = append(r.Places, Place{Topic: g.topic.id, Offset: offset}), offset+1
	}
	r.All = len(pairs) == sweepStep
	return err
}

func (r *Redrive) take(b *writer.Batch, g *group, offset int64) error {
	letter, err := g.findDead(b, offset)
	if r.Discard && errors.Is(err, store.ErrCorrupt) { // giving it up is the way to be rid of it
		letter = &DeadLetter{Entry: Entry{Offset: offset, JoinedAt: b.Stamp()}}
	}
	if letter == nil {
		return err
	}
	if r.DeadBefore != nil && !time.Unix(0, letter.DeadAt).Before(*r.DeadBefore) {
		return nil
	}
	if r.DryRun {
		r.Result.Redriven++
		return nil
	}
	// After a seek back the cursor has yet to reach the message, and offering it now
	// would break its key's order. If the group may pass over it, it stays dead until then.
	unread := offset >= g.cursor
	if !r.Discard && unread && (!g.Tags.Takes(letter.Tag) || g.Filter != nil) {
		return nil
	}
	verdict := Verdict{Matches: true}
	if letter.unjudged && g.Filter != nil && !r.Discard {
		verdict = r.verdicts[offset]
	}
	if verdict.Fault != "" {
		letter.Reason = verdict.Fault
		g.putDead(b, *letter)
		return nil
	}
	g.removeDead(b, offset)
	g.noteDiscard(b, letter.Entry)
	if !verdict.Matches {
		return nil
	}
	r.Result.Redriven++
	if !r.Discard && !unread && !g.offsets.Has(uint64(offset)) {
		g.admit(b, letter.Entry)
	}
	return nil
}
