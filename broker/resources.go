package broker

import (
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/halfway/halfway/webhook"
)

// Resources are the memory and sockets that all the brokers of a process draw
// on, so that its bounds hold however many namespaces it runs.
type Resources struct {
	cache     bodyCache
	halves    atomic.Int64        // submitted and not yet durable
	outbound  *semaphore.Weighted // bytes of messages on their way to consumers
	calls     *semaphore.Weighted
	callBytes *semaphore.Weighted
	webhooks  *webhook.Client
	brokers   atomic.Uint64 // numbers them, for the cache
}

// NewResources allows the given number of sockets for check calls.
func NewResources(guard webhook.Guard, sockets int) *Resources {
	calls := sockets / 2 // as many again may be idle
	return &Resources{
		outbound: semaphore.NewWeighted(outboundBytes),
		calls:    semaphore.NewWeighted(int64(calls)), callBytes: semaphore.NewWeighted(largeCallBytes),
		webhooks: webhook.NewClient(guard, calls),
	}
}
