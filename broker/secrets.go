package broker

import (
	"cmp"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/webhook"
)

// ProducerSecret shows what a producer's checks are signed with.
func (b *Broker) ProducerSecret(name string) (api.Secret, error) {
	return query(b, api.CheckName("name", name), func(batch *writer.Batch) (api.Secret, error) {
		return b.ledger.ProducerSecret(batch, name)
	})
}

// PushSecret shows what a group's pushes are signed with.
func (b *Broker) PushSecret(address queue.Address) (api.Secret, error) {
	return query(b, address.Check(), func(batch *writer.Batch) (api.Secret, error) { return b.ledger.Queue.PushSecret(batch, address) })
}

// RotateProducerSecret replaces a producer's secret, with no gap in which its endpoint refuses checks.
func (b *Broker) RotateProducerSecret(name string, sent api.Rotation) (api.Secret, error) {
	secret, err := nextSecret(sent)
	return query(b, cmp.Or(api.CheckName("name", name), err), func(batch *writer.Batch) (api.Secret, error) {
		return b.ledger.RotateSecret(batch, name, secret)
	})
}

// RotatePushSecret is RotateProducerSecret for a push group.
func (b *Broker) RotatePushSecret(address queue.Address, sent api.Rotation) (api.Secret, error) {
	secret, err := nextSecret(sent)
	return query(b, cmp.Or(address.Check(), err), func(batch *writer.Batch) (api.Secret, error) {
		return b.ledger.Queue.RotatePushSecret(batch, address, secret)
	})
}

func nextSecret(sent api.Rotation) (string, error) {
	secret := cmp.Or(strings.TrimSpace(sent.Secret), webhook.NewSecret())
	return secret, webhook.CheckSecret("secret", secret)
}
