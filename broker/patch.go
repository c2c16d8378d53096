package broker

import (
	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
)

// Edit makes new settings from a thing as it stands. It runs on the writer, so it must be quick.
type Edit[Settings, Shown any] func(current Shown) (Settings, error)

// command is work for the writer that has an answer.
type command[T any] = func(*writer.Batch) (T, error)

// patch reads a thing and replaces its settings in one command, so that no other
// change, and no deletion, can come between the two.
func patch[Settings, Shown any](
	b *Broker, invalid error, get command[Shown], edit Edit[Settings, Shown], put func(Settings) (command[Shown], error),
) (Shown, error) {
	return query(b, invalid, func(batch *writer.Batch) (none Shown, err error) {
		current, err := get(batch)
		if err != nil {
			return none, err
		}
		settings, err := edit(current)
		if err != nil {
			return none, err
		}
		replace, err := put(settings)
		if err != nil {
			return none, err
		}
		return replace(batch)
	})
}

// PatchProducer edits the settings of a producer that exists.
func (b *Broker) PatchProducer(name string, edit Edit[api.ProducerSettings, api.Producer]) (api.Producer, error) {
	return patch(b, api.CheckName("name", name), func(*writer.Batch) (api.Producer, error) { return b.ledger.Producer(name) },
		edit, func(sent api.ProducerSettings) (command[api.Producer], error) { return b.putProducer(name, sent) })
}

// PatchTopic edits the settings of a topic that exists.
func (b *Broker) PatchTopic(name string, edit Edit[api.TopicSettings, api.Topic]) (api.Topic, error) {
	return patch(b, api.CheckName("topic", name), func(*writer.Batch) (api.Topic, error) { return b.ledger.Queue.Topic(name) },
		edit, func(sent api.TopicSettings) (command[api.Topic], error) { return b.putTopic(name, sent) })
}

// PreviewPatchTopic is to PatchTopic what PreviewTopic is to PutTopic.
func (b *Broker) PreviewPatchTopic(name string, edit Edit[api.TopicSettings, api.Topic]) (api.Topic, error) {
	current, err := b.Topic(name)
	if err != nil {
		return api.Topic{}, err
	}
	settings, err := edit(current)
	if err != nil {
		return api.Topic{}, err
	}
	return b.PreviewTopic(name, settings)
}

// PatchGroup edits the settings of a group that exists.
func (b *Broker) PatchGroup(address queue.Address, edit Edit[api.GroupSettings, api.Group]) (api.Group, error) {
	return patch(b, address.Check(), func(batch *writer.Batch) (api.Group, error) { return b.ledger.Queue.Group(batch, address) },
		edit, func(sent api.GroupSettings) (command[api.Group], error) { return b.putGroup(address, sent) })
}
