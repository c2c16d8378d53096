package broker

import (
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Usage describes the namespace's size and limit. The caller knows its name.
func (b *Broker) Usage() (api.NamespaceUsage, error) {
	return query(b, nil, func(*writer.Batch) (api.NamespaceUsage, error) { return b.usage(), nil })
}

func (b *Broker) usage() api.NamespaceUsage {
	return api.NamespaceUsage{Bytes: b.ledger.StoredBytes(), MaxBytes: b.maxBytes}
}

// SetMaxBytes limits the size of the namespace's messages. Zero lifts the limit.
func (b *Broker) SetMaxBytes(limit int64) (api.NamespaceUsage, error) {
	return query(b, nil, func(batch *writer.Batch) (api.NamespaceUsage, error) {
		if b.maxBytes = limit; limit == 0 {
			batch.Delete(record.MaxBytesKey)
		} else {
			batch.Put(record.MaxBytesKey, record.Number(uint64(limit)))
		}
		return b.usage(), nil
	})
}

func (b *Broker) loadMaxBytes(batch *writer.Batch) error {
	limit, err := record.GetNumber(batch, record.MaxBytesKey)
	b.maxBytes = int64(limit)
	return err
}

func (b *Broker) full() bool { return b.maxBytes != 0 && b.ledger.StoredBytes() >= b.maxBytes }

// refusal is the answer to any new message while the namespace or the disk is full, or else nil.
func (b *Broker) refusal(batch *writer.Batch) error {
	if b.full() {
		return api.Problemf(api.CodeNamespaceFull, "this namespace has reached its maxBytes of %s, so new messages are refused: "+
			"let its groups catch up, lower a topic's retention or maxBytes, or ask the gateway's operator for more", size(b.maxBytes))
	}
	return b.diskRefusal(batch)
}

// RevokeAll ends every token and ticket, with their sockets and pulls, for a namespace that is being deleted.
func (b *Broker) RevokeAll() {
	for id := range b.keyring.Describe() {
		b.keyring.Revoke(id)
	}
}

// IsDeleting reports whether a namespace's records are what is left of a deletion in progress.
func IsDeleting(whole store.Reader, namespace string) (bool, error) {
	mark, err := record.Get(whole, DeletingMark(namespace).Key)
	return mark != nil, err
}

// DeletingMark is the write that begins a namespace's deletion from a store that it shares.
func DeletingMark(namespace string) store.Write {
	return store.InNamespace(namespace, store.Write{Key: record.DeletingKey, Value: record.Number(1)})
}

// Hold keeps a handover waiting until Release, so that a request which has found
// this broker is served by it. It reports false once AwaitRequests has been called.
func (b *Broker) Hold() bool { return b.requests.TryRLock() }

// Release ends a Hold.
func (b *Broker) Release() { b.requests.RUnlock() }

// AwaitRequests refuses new holds for good, and gives the present ones some time to end.
func (b *Broker) AwaitRequests(patience time.Duration) {
	ended := make(chan struct{})
	go func() {
		b.requests.Lock()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(patience):
	}
}
