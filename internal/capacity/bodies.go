package capacity

import (
	"bytes"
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
	// Each name in an object takes about 100 bytes to decode, however short it is.
	denseNames = 100_000
	// admissionWait rides out a burst, and still refuses quickly.
	admissionWait = 500 * time.Millisecond
)

// Bodies bounds the request bytes in flight. New messages have budgets of their
// own, so that they cannot crowd out acks, nor large ones the small.
type Bodies struct {
	messages, others budgets
	dense            *semaphore.Weighted
}

type budgets struct{ medium, large *semaphore.Weighted }

// NewBodies makes the budgets.
func NewBodies() *Bodies {
	return &Bodies{
		messages: budgets{semaphore.NewWeighted(mediumBytes), semaphore.NewWeighted(largeBytes)},
		others:   budgets{semaphore.NewWeighted(mediumBytes), semaphore.NewWeighted(otherBytes)},
		dense:    semaphore.NewWeighted(1),
	}
}

// Admit reserves room for a body, until release is called.
func (b *Bodies) Admit(ctx context.Context, size int64, newMessages bool) (release func(), err error) {
	kind, code := b.others, api.CodeUnavailable
	if newMessages {
		kind, code = b.messages, api.CodeOverloaded
	}
	if size <= mediumBody {
		return reserve(ctx, kind.medium, size, code)
	}
	return reserve(ctx, kind.large, size, code)
}

// AdmitDecoding lets bodies that are dense with names be decoded one at a time.
func (b *Bodies) AdmitDecoding(ctx context.Context, body []byte) (release func(), err error) {
	if len(body) <= mediumBody || bytes.Count(body, []byte(":")) <= denseNames {
		return func() {}, nil
	}
	return reserve(ctx, b.dense, 1, api.CodeOverloaded)
}

func reserve(ctx context.Context, budget *semaphore.Weighted, size int64, code string) (release func(), err error) {
	if !budget.TryAcquire(size) {
		ctx, cancel := context.WithTimeout(ctx, admissionWait)
		defer cancel()
		if budget.Acquire(ctx, size) != nil {
			return nil, api.Problemf(code, "too many large requests are in progress: slow down, and send it again")
		}
	}
	return func() { budget.Release(size) }, nil
}
