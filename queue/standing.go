package queue

import (
	"cmp"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Standings says where a message with the given tag stands in each group of its
// topic. The answer is true while the message is stored, and after that until it
// is older than Config.Retention.
func (q *Queue) Standings(b *writer.Batch, place Place, tag string) ([]api.Standing, error) {
	t := q.byID[place.Topic]
	if t == nil || place.Offset == 0 {
		return nil, nil
	}
	passes, err := t.passesOver(b, place.Offset, tag)
	if err != nil {
		return nil, err
	}
	rejected, err := t.rejectedIn(b, place.Offset)
	if err != nil {
		return nil, err
	}
	for _, g := range t.groups.Scan {
		if g.dead > 0 {
			b.Want(g.deadKey(place.Offset))
		}
		if place.Offset <= g.lastDiscard {
			b.Want(g.discardKey(place.Offset))
		}
	}
	b.Fetch()
	standings := slices.Grow([]api.Standing(nil), t.groups.Len())
	for _, g := range t.groups.Scan {
		standing, err := g.standing(b, place.Offset, tag, passes[g.id], rejected)
		if err != nil {
			return nil, err
		}
		standings = append(standings, standing)
	}
	return standings, nil
}

// CheckHistory decodes, once each, the records of passes and verdicts that a topic's standings come from.
func (q *Queue) CheckHistory(from store.Reader, topicName string) error {
	t, err := q.findTopic(topicName)
	if err != nil || t.histories == nil {
		return err
	}
	passes := record.Each(from, t.histories.passes.prefix, func(pair store.Pair) error {
		_, err := decodePass(pair)
		return err
	})
	return cmp.Or(passes, record.Each(from, t.histories.rejections.prefix, func(pair store.Pair) error {
		_, fields := readHistoryHead(pair)
		fields.Bytes()
		return fields.Close("a filter's verdicts", pair.Key)
	}))
}

func (p pass) took(offset int64, tag string) bool { return p.has(offset) && p.tags.Takes(tag) }

// passesOver returns, by group, the stored passes that took a message.
func (t *topic) passesOver(from store.Reader, offset int64, tag string) (map[uint64][]pass, error) {
	if t.histories == nil {
		return nil, nil
	}
	passes, h := map[uint64][]pass{}, &t.histories.passes
	for pair, err := range record.Range(from, h.key(offset+1, 0), store.PrefixEnd(h.prefix), sweepStep) {
		if err != nil {
			return nil, err
		}
		p, err := decodePass(pair)
		if err != nil {
			return nil, err
		}
		if p.took(offset, tag) {
			passes[p.group] = append(passes[p.group], p)
		}
	}
	return passes, nil
}

func (g *group) standing(b *writer.Batch, offset int64, tag string, passes []pass, rejected map[uint64]bool) (api.Standing, error) {
	standing := api.Standing{Group: g.name, State: api.StandingStateWaiting}
	if it := g.items[offset]; it != nil {
		standing.Attempts, standing.Reason = it.spent, it.reason
		if it.in == &g.leased {
			standing.State, standing.Attempts = api.StandingStateInFlight, it.spent+1
		} else if it.putOff() {
			standing.State, standing.RetryAt = api.StandingStateRetrying, writer.Time(it.retryAt+b.Skew())
		}
		return standing, nil
	}
	if g.offsets.Has(uint64(offset)) { // in its key's overflow
		return standing, nil
	}
	letter, err := g.findDead(b, offset)
	switch {
	case err != nil:
	case letter != nil:
		standing.State, standing.Attempts, standing.Reason = api.StandingStateDead, letter.Attempts, letter.Reason
	case offset < g.cursor || !g.Tags.Takes(tag):
		if open := g.openPass(); open.took(offset, tag) {
			passes = append(passes, open)
		}
		passes = slices.DeleteFunc(passes, func(p pass) bool { return rejected[p.generation] })
		standing.State, err = g.outcome(b, offset, passes)
	}
	return standing, err
}

// outcome is what became of a message that the group does not owe, given the passes that took it.
func (g *group) outcome(from store.Reader, offset int64, passes []pass) (api.StandingState, error) {
	if offset <= g.lastDiscard {
		if discard, err := record.Get(from, g.discardKey(offset)); discard != nil || err != nil {
			return api.StandingStateDiscarded, err
		}
	}
	for _, p := range passes {
		if p.first == 0 && anyHas(g.skipped, offset) {
			continue
		}
		if p.generation == g.generation { // its unsettled set is g.offsets
			return api.StandingStateAcked, nil
		}
		abandoned, err := bitmap.Stored(from, record.Key(record.Unsettled, p.generation), uint64(offset))
		if !abandoned || err != nil {
			return api.StandingStateAcked, err
		}
	}
	return api.StandingStateSkipped, nil
}
