package broker

import (
	"cmp"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// PutTopic creates a topic, or replaces its settings.
func (b *Broker) PutTopic(name string, sent api.TopicSettings) (api.Topic, error) {
	put, err := b.putTopic(name, sent)
	return query(b, err, put)
}

func (b *Broker) putTopic(name string, sent api.TopicSettings) (command[api.Topic], error) {
	settings, err := queue.ParseTopicSettings(sent)
	return func(batch *writer.Batch) (api.Topic, error) {
		return b.ledger.Queue.PutTopic(batch, name, settings)
	}, cmp.Or(api.CheckName("topic", name), err)
}

// PreviewTopic answers as PutTopic would, with what the settings would remove, and changes nothing.
func (b *Broker) PreviewTopic(name string, sent api.TopicSettings) (api.Topic, error) {
	settings, err := queue.ParseTopicSettings(sent)
	if err := cmp.Or(api.CheckName("topic", name), err); err != nil {
		return api.Topic{}, err
	}
	preview := queue.Preview{Topic: name, Settings: settings}
	err = b.steps(func(batch *writer.Batch) (bool, error) { return b.ledger.Queue.Preview(batch, &preview) })
	return preview.Result, err
}

// Topic describes a topic.
func (b *Broker) Topic(name string) (api.Topic, error) {
	return query(b, api.CheckName("topic", name), func(*writer.Batch) (api.Topic, error) { return b.ledger.Queue.Topic(name) })
}

// Topics lists the topics by name.
func (b *Broker) Topics(page Page) (api.TopicList, error) {
	return query(b, nil, func(*writer.Batch) (list api.TopicList, err error) {
		var names []string
		for name := range b.ledger.Queue.TopicNames(page.Cursor) {
			if names = append(names, name); len(names)-1 > page.Limit { // the first may be the cursor
				break
			}
		}
		list.Items, list.NextCursor, err = pageOf(page, names, b.ledger.Queue.Topic)
		return list, err
	})
}

// DeleteTopic removes a topic with its messages and groups.
func (b *Broker) DeleteTopic(name string) error {
	if err := api.CheckName("topic", name); err != nil {
		return err
	}
	deletion := txn.TopicDeletion{Topic: name}
	return b.steps(func(batch *writer.Batch) (bool, error) { return b.ledger.DeleteTopic(batch, &deletion) })
}

// PutGroup creates a group, or replaces its settings.
func (b *Broker) PutGroup(address queue.Address, sent api.GroupSettings) (api.Group, error) {
	put, err := b.putGroup(address, sent)
	return query(b, err, put)
}

// PreviewGroup answers as PutGroup would, and changes nothing.
func (b *Broker) PreviewGroup(address queue.Address, sent api.GroupSettings) (api.Group, error) {
	settings, err := b.parseGroup(address, sent)
	return query(b, err, func(batch *writer.Batch) (api.Group, error) {
		return b.ledger.Queue.PreviewGroup(batch, address, settings)
	})
}

func (b *Broker) parseGroup(address queue.Address, sent api.GroupSettings) (queue.GroupSettings, error) {
	settings, err := queue.ParseGroupSettings(sent)
	if err == nil && settings.Push != nil {
		err = b.config.Guard.JudgeURL("push.url", settings.Push.URL)
	}
	return settings, cmp.Or(address.Check(), err)
}

func (b *Broker) putGroup(address queue.Address, sent api.GroupSettings) (command[api.Group], error) {
	settings, err := b.parseGroup(address, sent)
	return func(batch *writer.Batch) (api.Group, error) {
		return b.ledger.Queue.PutGroup(batch, address, settings)
	}, err
}

// Group describes a group.
func (b *Broker) Group(address queue.Address) (api.Group, error) {
	return query(b, address.Check(), func(batch *writer.Batch) (api.Group, error) { return b.ledger.Queue.Group(batch, address) })
}

// Groups lists a topic's groups by name.
func (b *Broker) Groups(topic string, page Page) (api.GroupList, error) {
	return query(b, api.CheckName("topic", topic), func(batch *writer.Batch) (api.GroupList, error) {
		if _, err := b.ledger.Queue.Log(topic); err != nil {
			return api.GroupList{}, err
		}
		return b.listGroups(batch, page, topic)
	})
}

// AllGroups lists the groups of every topic.
func (b *Broker) AllGroups(page Page) (api.GroupList, error) {
	return query(b, nil, func(batch *writer.Batch) (api.GroupList, error) { return b.listGroups(batch, page, "") })
}

// WorstGroups describes up to most groups, those in most trouble first.
func (b *Broker) WorstGroups(most int) ([]api.Group, error) {
	return query(b, nil, func(batch *writer.Batch) ([]api.Group, error) { return b.ledger.Queue.WorstGroups(batch, most) })
}

// TroubledGroups counts the groups that are in one kind of trouble, and describes a page of the worst.
func (b *Broker) TroubledGroups(trouble api.Trouble, page Page) (api.GroupList, error) {
	if !trouble.Valid() {
		return api.GroupList{}, api.Invalidf("trouble", `is %.40q: give "dead", "down" or "lagging"`, trouble)
	}
	if page.Cursor != "" {
		return api.GroupList{}, api.Invalidf("cursor", "does not go with trouble, which has one page: raise limit to see more")
	}
	search := queue.TroubleSearch{Trouble: trouble, Most: page.Limit}
	err := b.steps(func(batch *writer.Batch) (bool, error) { return b.ledger.Queue.FindTroubled(batch, &search) })
	return search.Result, err
}

// separator joins a topic and a group in a cursor. It sorts before every character of a name.
const separator = ","

// listGroups lists the groups of one topic, or with no topic those of all.
func (b *Broker) listGroups(batch *writer.Batch, page Page, topic string) (list api.GroupList, err error) {
	var after queue.Address
	if after.Topic, after.Group, _ = strings.Cut(page.Cursor, separator); after.Topic < topic {
		after = queue.Address{Topic: topic}
	}
	var listed []queue.Address
	for address := range b.ledger.Queue.GroupsAfter(after) {
		if topic != "" && address.Topic != topic {
			break
		}
		if len(listed) == page.Limit {
			list.NextCursor = after.Topic + separator + after.Group
			break
		}
		listed, after = append(listed, address), address
	}
	list.Items, err = b.ledger.Queue.Groups(batch, listed)
	return list, err
}

// Consuming reports whether any group has a member, or a message in flight.
func (b *Broker) Consuming() bool {
	consuming, _ := query(b, nil, func(*writer.Batch) (bool, error) { return b.ledger.Queue.Consuming(), nil }) // a stopped broker has none
	return consuming
}

// Seek makes a group owe everything from a position, and nothing before it.
func (b *Broker) Seek(address queue.Address, from string) (api.Group, error) {
	position, err := queue.ParsePosition(&from, queue.Earliest)
	if err := cmp.Or(address.Check(), err); err != nil {
		return api.Group{}, err
	}
	seek := queue.Seek{Address: address, To: position}
	err = b.steps(func(batch *writer.Batch) (bool, error) { return b.ledger.Queue.Seek(batch, &seek) })
	return seek.Result, err
}

// DeleteGroup removes a group with its dead letters.
func (b *Broker) DeleteGroup(address queue.Address) error {
	return b.change(address.Check(), func(batch *writer.Batch) error { return b.ledger.Queue.DeleteGroup(batch, address) })
}
