package capacity

import (
	"bytes"
	"context"
	"time"

	"github.com/halfway/halfway/api"
)

const (
	// FreeBody is the size up to which a body needs no admission: the limit on
	// connections bounds those.
	FreeBody = 8 << 10
	// MediumBody holds a full batch of decisions.
	MediumBody = 256 << 10
	// A body takes about four times its size on its way to the disk.
	mediumBytes = 16 << 20
	largeBytes  = 32 << 20
	// Each name in an object takes about 100 bytes to decode, however short it is.
	denseNames = 100_000
	// admissionWait rides out a burst, and still refuses quickly.
	admissionWait = 500 * time.Millisecond
)

// Bodies bounds the request bytes in flight. New messages have budgets of their
// own, so that they cannot crowd out acks, nor large ones the small.
type Bodies struct {
	messages, others budgets
	dense            *Budget
}

type budgets struct{ medium, large *Budget }

// NewBodies makes the budgets.
func NewBodies() *Bodies {
	return &Bodies{
		messages: budgets{NewBudget(mediumBytes), NewBudget(largeBytes)},
		others:   budgets{NewBudget(mediumBytes / 2), NewBudget(largeBytes / 2)},
		dense:    NewBudget(1),
	}
}

// Admit reserves room for a body, until release is called.
func (b *Bodies) Admit(ctx context.Context, caller Caller, size int64, newMessages bool) (release func(), err error) {
	kind, code := b.others, api.CodeUnavailable
	if newMessages {
		kind, code = b.messages, api.CodeOverloaded
	}
	if size <= MediumBody {
		return reserve(ctx, caller, kind.medium, size, code)
	}
	return reserve(ctx, caller, kind.large, size, code)
}

// AdmitDecoding lets bodies that are dense with names be decoded one at a time.
func (b *Bodies) AdmitDecoding(ctx context.Context, caller Caller, body []byte) (release func(), err error) {
	if len(body) <= MediumBody || bytes.Count(body, []byte(":")) <= denseNames {
		return func() {}, nil
	}
	return reserve(ctx, caller, b.dense, 1, api.CodeOverloaded)
}

func reserve(ctx context.Context, caller Caller, budget *Budget, size int64, code string) (release func(), err error) {
	if !budget.TryTake(caller, size) {
		ctx, cancel := context.WithTimeout(ctx, admissionWait)
		defer cancel()
		if budget.Take(ctx, caller, size) != nil {
			return nil, api.Problemf(code, "too many large requests are in progress: slow down, and send it again")
		}
	}
	return func() { budget.Release(caller, size) }, nil
}
