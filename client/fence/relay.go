package fence

import (
	"context"
	"math"
	"time"
)

// relayPeriod is how often the relay looks for rows that other processes left.
const relayPeriod = time.Second

// Carried counts the transactions whose messages wait for the relay. Alert if it stays above zero.
func (f *Fence) Carried(ctx context.Context) (int, error) {
	return f.tables.CountCarried(ctx, math.MaxInt32)
}

func (f *Fence) wakeRelay() {
	select {
	case f.carried <- struct{}{}:
	default:
	}
}

func (f *Fence) relay(ctx context.Context) {
	defer close(f.stopped)
	relay := f.shared().NewRelay(f.client.Logger())
	for failing := false; ctx.Err() == nil; {
		found, _, err := relay.Step(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			f.client.Logger().Warn("halfway: the relay cannot work, and will keep trying", "error", err)
		}
		carried := f.carried
		if failing = err != nil; failing {
			carried = nil
		} else if f.down.Store(false); found {
			continue
		}
		select {
		case <-carried:
		case <-time.After(relayPeriod):
		case <-ctx.Done():
		}
	}
}
