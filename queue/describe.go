package queue

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/webhook"
)

// GroupNames lists a topic's groups in order.
func (q *Queue) GroupNames(topicName string) ([]string, error) {
	t, err := q.findTopic(topicName)
	if err != nil {
		return nil, err
	}
	return t.groups.Keys(), nil
}

// GroupsAfter yields the groups that sort after an address, by topic and then by name.
func (q *Queue) GroupsAfter(after Address) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		more := true
		q.names.Ascend(after.Topic, func(topicName string) bool {
			from := ""
			if topicName == after.Topic {
				from = record.After(after.Group)
			}
			q.topics[topicName].groups.Ascend(from, func(name string, _ *group) bool {
				more = yield(Address{Topic: topicName, Group: name})
				return more
			})
			return more
		})
	}
}

// Group describes one group.
func (q *Queue) Group(b *writer.Batch, address Address) (api.Group, error) {
	g, err := q.findGroup(address)
	if err != nil {
		return api.Group{}, err
	}
	return g.describe(b)
}

// Groups describes many groups, with one read of the store.
func (q *Queue) Groups(b *writer.Batch, addresses []Address) (_ []api.Group, err error) {
	groups := make([]*group, len(addresses))
	for i, address := range addresses {
		if groups[i], err = q.findGroup(address); err != nil {
			return nil, err
		}
	}
	return describeAll(b, groups)
}

func describeAll(b *writer.Batch, groups []*group) (described []api.Group, err error) {
	fetchOwed(b, groups)
	described = make([]api.Group, len(groups))
	for i := 0; i < len(groups) && err == nil; i++ {
		described[i], err = groups[i].describe(b)
	}
	return described, err
}

// fetchOwed reads at once the entries that oldestOwed will need.
func fetchOwed(b *writer.Batch, groups []*group) {
	for _, g := range groups {
		if owed := g.firstOwed(); owed < g.topic.firstInMemory() {
			b.Want(g.topic.key(owed))
		}
	}
	b.Fetch()
}

// WorstGroups describes up to most groups: those with the most dead letters, and
// then the most lag. It ranks them from memory, so the rest cost no read and no description.
func (q *Queue) WorstGroups(b *writer.Batch, most int) ([]api.Group, error) {
	var worst ranking
	for _, g := range q.groups {
		worst.offer(rank{g.dead, g.lag(), g}, most)
	}
	return describeAll(b, worst.groups())
}

type rank struct {
	dead, lag int64
	group     *group
}

func worseFirst(a, b rank) int {
	return cmp.Or(cmp.Compare(b.dead, a.dead), cmp.Compare(b.lag, a.lag), cmp.Compare(a.group.id, b.group.id))
}

// ranking holds the worst of the groups that it was offered, in order.
type ranking []rank

func (worst *ranking) offer(r rank, most int) {
	if held := *worst; len(held) < most || worseFirst(r, held[most-1]) < 0 {
		at, _ := slices.BinarySearchFunc(held, r, worseFirst)
		*worst = slices.Insert(held[:min(len(held), most-1)], at, r)
	}
}

// groups leaves out any that was deleted after it was offered.
func (worst *ranking) groups() (groups []*group) {
	for _, r := range *worst {
		if !r.group.topic.Deleted && !r.group.deleted() {
			groups = append(groups, r.group)
		}
	}
	return groups
}

// Consuming reports whether any group has a member, or a message in flight.
func (q *Queue) Consuming() bool {
	return slices.ContainsFunc(q.groups, func(g *group) bool { return len(g.joined) > 0 || g.leased.Len() > 0 })
}

// PreviewGroup describes the settings as PutGroup would leave them, and changes nothing.
func (q *Queue) PreviewGroup(b *writer.Batch, address Address, settings GroupSettings) (_ api.Group, err error) {
	stored := new(PushSettings)
	if g, absent := q.findGroup(address); absent == nil {
		settings.From, stored = g.From, cmp.Or(g.Push, stored)
	} else if _, err := q.newGroupStart(b, address, settings.From); err != nil {
		return api.Group{}, err
	}
	if settings.Push, err = q.completePush(address, settings.Push); err != nil {
		return api.Group{}, err
	}
	described := settings.describeSettings(address)
	if push := settings.Push; push != nil {
		described.Push.Secret, described.Push.Headers = webhook.SecretAfter(stored.Secret, push.Secret), push.Headers.ShownAfter(stored.Headers)
	}
	return described, nil
}

func (s *GroupSettings) describeSettings(address Address) api.Group {
	described := api.Group{
		Topic: address.Topic, Name: address.Group, From: s.From.Text, Tags: append([]string{}, s.Tags...), Filter: s.Filter.String(),
		AckTimeout: api.FormatDuration(s.AckTimeout), MaxAttempts: s.MaxAttempts, Paused: s.Paused, Push: s.Push.describe(),
	}
	for _, delay := range s.RetryDelays {
		described.RetryDelays = append(described.RetryDelays, api.FormatDuration(delay))
	}
	return described
}

func (g *group) describe(b *writer.Batch) (_ api.Group, err error) {
	described := g.describeSettings(Address{Topic: g.topic.Name, Group: g.name})
	described.StartedAt, described.Next, described.Lag = g.startedAt, g.cursor, g.lag()
	described.InFlight, described.Retrying, described.Dead = g.leased.Len(), g.retrying.Len()+g.turnedAway.Len(), g.dead
	described.Blocked, described.Members, described.PushStatus = g.blocked(), len(g.joined), g.pusher.describe(b)
	described.OldestUnackedAt, described.PinnedBytes, err = g.oldestOwed(b)
	return described, err
}

// oldestOwed says when the oldest message that the group owes joined the log, and how much of the log the group keeps.
func (g *group) oldestOwed(b *writer.Batch) (joinedAt time.Time, pinnedBytes int64, _ error) {
	if owed := g.firstOwed(); owed < g.topic.Next {
		entry, err := g.topic.entryAt(b, owed)
		switch {
		case err == nil:
			joinedAt, pinnedBytes = writer.Time(entry.JoinedAt), g.topic.bytesAdded-entry.bytesBefore
		case errors.Is(err, store.ErrCorrupt): // its members are told; the operator needs the rest to mend it
			pinnedBytes = g.topic.bytesAdded - g.topic.bytesRemoved
		default:
			return joinedAt, 0, err
		}
	}
	if least, found := g.offsets.Least(0); found && int64(least) < g.topic.First { // redriven, and older than the log
		joinedAt = writer.Time(g.items[int64(least)].JoinedAt)
	}
	return joinedAt, pinnedBytes, nil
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
		for _, g := range t.groups.Scan {
			if first := g.firstOwed(); first < owed {
				owed, laggard = first, g.name
			}
		}
	}
	return largest, laggard
}
