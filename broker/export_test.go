package broker

import "github.com/halfway/halfway/store/writer"

// LimitLines sets how many messages of one ordering key a group holds in memory.
func (b *Broker) LimitLines(most int) error {
	return b.do(func(*writer.Batch) error {
		b.ledger.Queue.Limits.Line = most
		return nil
	})
}
