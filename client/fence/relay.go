package fence

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/internal/wire"
)

const (
	// relayPeriod is how often the relay looks for rows that other processes left.
	relayPeriod = time.Second
	// refusedPause keeps a row that the gateway refuses out of the others' way.
	refusedPause = time.Minute
)

// Carried counts the transactions whose messages wait for the relay. Alert if it stays above zero.
func (f *Fence) Carried(ctx context.Context) (int, error) { return f.tables.CountCarried(ctx) }

func (f *Fence) wakeRelay() {
	select {
	case f.carried <- struct{}{}:
	default:
	}
}

// relay needs no lock among processes: publishing a txId again changes nothing,
// and each relay keeps the order by itself.
func (f *Fence) relay(ctx context.Context) {
	defer close(f.stopped)
	for failing := false; ctx.Err() == nil; {
		found, err := f.relayPage(ctx)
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

// carriedHalf is a row that the relay is publishing.
type carriedHalf struct {
	id        string
	half      api.Half
	done      chan struct{}
	delivered bool
	refusal   error
}

// relayPage publishes the first carried rows.
func (f *Fence) relayPage(ctx context.Context) (found bool, err error) {
	rows, err := f.tables.NextCarried(ctx, time.Now())
	if err != nil || len(rows) == 0 {
		return false, err
	}
	var halves []*carriedHalf
	for _, row := range rows {
		h := &carriedHalf{id: row.TxID, done: make(chan struct{})}
		h.refusal = json.Unmarshal(row.Half, &h.half)
		h.half.TxID = &h.id
		halves = append(halves, h)
	}
	outage := f.publishInOrder(ctx, halves)
	var delivered []string
	for _, h := range halves {
		if h.delivered {
			delivered = append(delivered, h.id)
		} else if h.refusal != nil && err == nil {
			f.client.Logger().Error("halfway: the gateway refuses a carried message, which is kept and tried each minute", "txId", h.id, "error", h.refusal)
			err = f.tables.Refuse(ctx, h.id, h.refusal.Error(), time.Now().Add(refusedPause))
		}
	}
	return true, errors.Join(outage, err, f.tables.Settle(ctx, delivered, time.Now()))
}

// publishInOrder publishes all at once, except that each half waits for the
// earlier ones with its ordering keys. It stops at a failure that is not one half's own.
func (f *Fence) publishInOrder(ctx context.Context, halves []*carriedHalf) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var all sync.WaitGroup
	latest := map[[2]string]*carriedHalf{}
	for _, h := range halves {
		var earlier []*carriedHalf
		for _, message := range wire.Messages(&h.half) {
			if key := [2]string{message.Topic, message.OrderingKey}; message.OrderingKey != "" && latest[key] != h {
				if latest[key] != nil {
					earlier = append(earlier, latest[key])
				}
				latest[key] = h
			}
		}
		all.Go(func() {
			defer close(h.done)
			for _, other := range earlier {
				<-other.done
			}
			if h.refusal == nil && ctx.Err() == nil {
				if err := f.publish(ctx, h); err != nil {
					stop(err)
				}
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

func (f *Fence) publish(ctx context.Context, h *carriedHalf) error {
	_, err := f.client.Publish(ctx, h.half)
	problem, answered := errors.AsType[*api.Problem](err)
	switch {
	case err == nil:
		h.delivered = true
	case !answered || isOutage(err) || problem.Status == http.StatusUnauthorized ||
		problem.Code == client.CodeUnexpectedAnswer && problem.Status != http.StatusRequestEntityTooLarge:
		return fmt.Errorf("publish %s: %w", h.id, err)
	case problem.Code == api.CodeAlreadyDecided:
		// The gateway now holds the bodies, and a conflict, until an operator acts.
		f.client.Logger().Error("halfway: a committed transaction was rolled back at the gateway, so repair it there", "txId", h.id, "error", err)
		h.delivered = true
	default:
		h.refusal = err
	}
	return nil
}
