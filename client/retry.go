package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = 2 * time.Second
)

// transient is a failure that may pass.
type transient struct {
	cause      error
	retryAfter time.Duration
	throttled  bool // another gateway would say the same
}

func (t *transient) Error() string { return t.cause.Error() }

func (t *transient) Unwrap() error { return t.cause }

func (c *Client) retry(ctx context.Context, attempt func() error) error {
	giveUp, pacing := time.Now().Add(c.config.RetryFor), backoff{gateways: len(c.gateways)}
	var last *transient
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		failure, retryable := errors.AsType[*transient](err)
		switch {
		case ctx.Err() != nil && last != nil && errors.Is(err, ctx.Err()):
			return fmt.Errorf("%w: %w (%w)", ErrUnavailable, last.cause, ctx.Err())
		case !retryable:
			return err
		}
		last = failure
		pause := pacing.next(failure)
		if (pause > 0 || c.config.RetryFor > 0) && time.Until(giveUp) < pause {
			return fmt.Errorf("%w: %w", ErrUnavailable, failure.cause)
		}
		if !sleep(ctx, pause) {
			return fmt.Errorf("%w: %w (%w)", ErrUnavailable, failure.cause, ctx.Err())
		}
	}
}

// backoff tries each gateway at once, and pauses ever longer between rounds.
type backoff struct {
	gateways, failures int
	pause, asked       time.Duration
}

func (b *backoff) next(failure *transient) time.Duration {
	b.asked = max(b.asked, failure.retryAfter)
	if b.failures++; b.failures%b.gateways != 0 && !failure.throttled {
		return 0
	}
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	pause := max(b.asked, b.pause/2) + rand.N(b.pause/2)
	b.asked = 0
	return pause
}

// sleep reports false if the context ended first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
