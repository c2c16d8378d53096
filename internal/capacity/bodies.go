package capacity

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/halfway/halfway/api"
)

const (
	// FreeBody is the size up to which a body needs no admission: the limit on
	// connections bounds those.
	FreeBody = 8 << 10
	// mediumBody holds a full batch of decisions.
	mediumBody = 256 << 10
	// A body takes about four times its size on its way to the disk.
	mediumBytes = 8 << 20
	largeBytes  = 24 << 20
	otherBytes  = api.MaxRequestBytes
	// admissionWait rides out a burst, and still refuses quickly.
	admissionWait = 500 * time.Millisecond
)

// Bodies bounds the request bytes in flight. New messages have budgets of their
// own, so that they cannot crowd out acks, nor large ones the small.
type Bodies struct{ medium, large, other *semaphore.Weighted }

// NewBodies makes the budgets.
func NewBodies() *Bodies {
	return &Bodies{semaphore.NewWeighted(mediumBytes), semaphore.NewWeighted(largeBytes), semaphore.NewWeighted(otherBytes)}
}

// Admit reserves room for a body, until release is called.
func (b *Bodies) Admit(ctx context.Context, size int64, newMessages bool) (release func(), err error) {
	budget, code := b.other, api.CodeUnavailable
	if newMessages {
		if budget, code = b.large, api.CodeOverloaded; size <= mediumBody {
			budget = b.medium
		}
	}
	if !budget.TryAcquire(size) {
		ctx, cancel := context.WithTimeout(ctx, admissionWait)
		defer cancel()
		if budget.Acquire(ctx, size) != nil {
			return nil, api.Problemf(code, "too many large requests are in progress: slow down, and send it again")
		}
	}
	return func() { budget.Release(size) }, nil
}
