package queue

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

// GroupNames lists a topic's groups in order.
func (q *Queue) GroupNames(topicName string) ([]string, error) {
	t, err := q.findTopic(topicName)
	if err != nil {
		return nil, err
	}
	return t.groupNames(), nil
}

func (t *topic) groupNames() []string { return slices.Sorted(maps.Keys(t.groups)) }

// Group describes one group.
func (q *Queue) Group(b *writer.Batch, address Address) (api.Group, error) {
	g, err := q.findGroup(address)
	if err != nil {
		return api.Group{}, err
	}
	return g.describe(b)
}

// Groups describes many groups, with one read of the store.
func (q *Queue) Groups(b *writer.Batch, addresses []Address) (described []api.Group, err error) {
	for _, address := range addresses {
		if g, err := q.findGroup(address); err == nil {
			if owed := g.firstOwed(); owed < g.topic.firstInMemory() {
				b.Want(g.topic.key(owed))
			}
		}
	}
	b.Fetch()
	described = make([]api.Group, len(addresses))
	for i := 0; i < len(addresses) && err == nil; i++ {
		described[i], err = q.Group(b, addresses[i])
	}
	return described, err
}

// WorstGroups describes up to most groups: those with the most dead letters, and
// then the most lag. It ranks them from memory, so the rest cost no read and no description.
func (q *Queue) WorstGroups(b *writer.Batch, most int) ([]api.Group, error) {
	worse := func(g, h *group) int {
		return cmp.Or(cmp.Compare(h.dead, g.dead), cmp.Compare(h.lag(), g.lag()), cmp.Compare(g.id, h.id))
	}
	var worst []*group
	for _, t := range q.topics {
		for _, g := range t.groups {
			if len(worst) < most || worse(g, worst[most-1]) < 0 {
				at, _ := slices.BinarySearchFunc(worst, g, worse)
				worst = slices.Insert(worst[:min(len(worst), most-1)], at, g)
			}
		}
	}
	addresses := make([]Address, len(worst))
	for i, g := range worst {
		addresses[i] = Address{Topic: g.topic.Name, Group: g.name}
	}
	return q.Groups(b, addresses)
}

// Consuming reports whether any group has a member, or a message in flight.
func (q *Queue) Consuming() bool {
	for _, t := range q.topics {
		for _, g := range t.groups {
			if len(g.joined) > 0 || g.leased.Len() > 0 {
				return true
			}
		}
	}
	return false
}

func (g *group) describe(b *writer.Batch) (api.Group, error) {
	described := api.Group{
		Topic: g.topic.Name, Name: g.name, From: g.From.Text, Tags: append([]string{}, g.Tags...), Filter: g.Filter.String(),
		AckTimeout: api.FormatDuration(g.AckTimeout), MaxAttempts: g.MaxAttempts, Paused: g.Paused,
		StartedAt: g.startedAt, Next: g.cursor, Lag: g.lag(), InFlight: g.leased.Len(), Retrying: g.retrying.Len() + g.turnedAway.Len(),
		Dead: g.dead, Blocked: g.blocked(), Members: len(g.joined),
		Push: g.Push.describe(), PushStatus: g.pusher.describe(b),
	}
	for _, delay := range g.RetryDelays {
		described.RetryDelays = append(described.RetryDelays, api.FormatDuration(delay))
	}
	if owed := g.firstOwed(); owed < g.topic.Next {
		entry, err := g.topic.entryAt(b, owed)
		switch {
		case err == nil:
			described.OldestUnackedAt = writer.Time(entry.JoinedAt)
			described.PinnedBytes = g.topic.bytesAdded - entry.bytesBefore
		case errors.Is(err, store.ErrCorrupt): // its members are told; the operator needs the rest to mend it
			described.PinnedBytes = g.topic.bytesAdded - g.topic.bytesRemoved
		default:
			return described, err
		}
	}
	if least, found := g.offsets.Least(0); found && int64(least) < g.topic.First { // redriven, and older than the log
		described.OldestUnackedAt = writer.Time(g.items[int64(least)].JoinedAt)
	}
	return described, nil
}

// LargestTopic describes the topic whose log holds the most bytes, and names the
// group that is furthest behind on it, if any is.
func (q *Queue) LargestTopic() (largest api.Topic, laggard string) {
	for _, t := range q.topics {
		if t.bytesAdded-t.bytesRemoved > largest.Bytes {
			largest = t.describe()
		}
	}
	if t := q.topics[largest.Name]; t != nil {
		owed := t.Next
		for _, g := range t.groups {
			if first := g.firstOwed(); first < owed {
				owed, laggard = first, g.name
			}
		}
	}
	return largest, laggard
}
