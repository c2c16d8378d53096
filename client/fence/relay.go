package fence

import (
	"context"
	"database/sql"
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
	pageRows  = 500
	pageBytes = 8 << 20
	// relayPeriod is how often the relay looks for rows that other processes left.
	relayPeriod = time.Second
	// refusedPause keeps a row that the gateway refuses out of the others' way.
	refusedPause = time.Minute
)

// Carried counts the transactions whose messages wait for the relay. Alert if it stays above zero.
func (f *Fence) Carried(ctx context.Context) (count int, err error) {
	err = f.query(ctx, func(row *sql.Rows) error { return row.Scan(&count) }, "SELECT count(*) FROM {prefix}_fence WHERE relay_at IS NOT NULL")
	return count, err
}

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

// parcel is a row that carries messages.
type parcel struct {
	id        string
	half      api.Half
	done      chan struct{}
	delivered bool
	refusal   error
}

// relayPage publishes the oldest rows. It always reads from the start, since a
// cursor would pass over a row that commits late.
func (f *Fence) relayPage(ctx context.Context) (found bool, err error) {
	parcels, err := f.loadParcels(ctx)
	if err != nil || len(parcels) == 0 {
		return false, err
	}
	outage := f.publishInOrder(ctx, parcels)
	var delivered []any
	for _, p := range parcels {
		if p.delivered {
			delivered = append(delivered, p.id)
		} else if p.refusal != nil && err == nil {
			f.client.Logger().Error("halfway: the gateway refuses a carried message, which is kept and tried each minute", "txId", p.id, "error", p.refusal)
			err = f.exec(ctx, "UPDATE {prefix}_fence SET relay_at = ? WHERE tx_id = ? AND relay_at IS NOT NULL", time.Now().Add(refusedPause).UnixMicro(), p.id)
		}
	}
	return true, errors.Join(outage, err, f.updateRows(ctx, delivered, "UPDATE {prefix}_fence SET relay_at = NULL, messages = NULL WHERE tx_id"))
}

func (f *Fence) loadParcels(ctx context.Context) (parcels []*parcel, err error) {
	var ids []any
	total := 0
	err = f.query(ctx, func(row *sql.Rows) error {
		var id string
		var size int
		err := row.Scan(&id, &size)
		if total += size; len(ids) == 0 || total <= pageBytes {
			ids = append(ids, id)
		}
		return err
	}, "SELECT tx_id, length(messages) FROM {prefix}_fence WHERE relay_at <= ? AND messages IS NOT NULL ORDER BY relay_at LIMIT ?", time.Now().UnixMicro(), pageRows)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	err = f.query(ctx, func(row *sql.Rows) error {
		p := &parcel{done: make(chan struct{})}
		var messages []byte
		if err := row.Scan(&p.id, &messages); err != nil {
			return err
		}
		p.refusal = json.Unmarshal(messages, &p.half)
		p.half.TxID = &p.id
		parcels = append(parcels, p)
		return nil
	}, "SELECT tx_id, messages FROM {prefix}_fence WHERE messages IS NOT NULL AND tx_id"+among(len(ids))+" ORDER BY relay_at", ids...)
	return parcels, err
}

// publishInOrder publishes all at once, except that each parcel waits for the
// earlier ones with its ordering keys. It stops at a failure that is not one parcel's own.
func (f *Fence) publishInOrder(ctx context.Context, parcels []*parcel) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var all sync.WaitGroup
	latest := map[[2]string]*parcel{}
	for _, p := range parcels {
		var earlier []*parcel
		for _, message := range wire.Messages(&p.half) {
			if key := [2]string{message.Topic, message.OrderingKey}; message.OrderingKey != "" && latest[key] != p {
				if latest[key] != nil {
					earlier = append(earlier, latest[key])
				}
				latest[key] = p
			}
		}
		all.Go(func() {
			defer close(p.done)
			for _, other := range earlier {
				<-other.done
			}
			if p.refusal == nil && ctx.Err() == nil {
				if err := f.publish(ctx, p); err != nil {
					stop(err)
				}
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

func (f *Fence) publish(ctx context.Context, p *parcel) error {
	_, err := f.client.Publish(ctx, p.half)
	problem, answered := errors.AsType[*api.Problem](err)
	switch {
	case err == nil:
		p.delivered = true
	case !answered || isOutage(err) || problem.Status == http.StatusUnauthorized ||
		problem.Code == client.CodeUnexpectedAnswer && problem.Status != http.StatusRequestEntityTooLarge:
		return fmt.Errorf("publish %s: %w", p.id, err)
	case problem.Code == api.CodeAlreadyDecided:
		// The gateway now holds the bodies, and a conflict, until an operator acts.
		f.client.Logger().Error("halfway: a committed transaction was rolled back at the gateway, so repair it there", "txId", p.id, "error", err)
		p.delivered = true
	default:
		p.refusal = err
	}
	return nil
}
