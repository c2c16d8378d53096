package broker

import (
	"sync/atomic"

	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/webhook"
)

// Resources are the memory and sockets that all the brokers of a process draw
// on, so that its bounds hold however many namespaces it runs.
type Resources struct {
	cache     bodyCache
	halves    *capacity.Budget // submitted and not yet durable
	outbound  *capacity.Budget // bytes of messages on their way to readers
	comparing *capacity.Budget
	judging   *capacity.Budget // turns at running filters
	calls     *capacity.Budget
	callBytes *capacity.Budget
	// Pushes have budgets of their own, so that they cannot hold up a check or a reader.
	firstPushes, furtherPushes, pushBytes *capacity.Budget

	webhooks *webhook.Client
	brokers  atomic.Uint64 // numbers them, for the cache
}

// NewResources allows the given number of sockets for checks and pushes.
func NewResources(guard webhook.Guard, sockets int) *Resources {
	calls := max(sockets/4, 1) // for each of three budgets, and as many may be idle
	return &Resources{
		halves: capacity.NewBudget(maxHalvesInFlight), outbound: capacity.NewBudget(outboundBytes), comparing: capacity.NewBudget(comparingBytes),
		calls: capacity.NewBudget(int64(calls)), callBytes: capacity.NewBudget(largeCallBytes),
		judging:     capacity.NewBudget(judgeSlots),
		firstPushes: capacity.NewBudget(int64(calls)), furtherPushes: capacity.NewBudget(int64(calls)), pushBytes: capacity.NewBudget(largeCallBytes),
		webhooks: webhook.NewClient(guard, calls),
	}
}
