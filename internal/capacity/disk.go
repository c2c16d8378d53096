// Package capacity keeps a gateway within its machine: disk space, file
// descriptors, and the memory that request bodies take.
package capacity

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
)

const (
	// fastestFill, in bytes a second, is how quickly the disk is assumed to fill between looks.
	fastestFill = 1 << 30
	// Beyond the store's own reserve, this much stays free for decisions and acks,
	// and for the messages that were let in just before the guard closed.
	drainBytes  = 64 << 20
	drainInodes = 64
)

// Disk watches the space under a store.
type Disk struct {
	measure func() (store.Space, error)
	minFree int64
	log     *slog.Logger
	latest  atomic.Pointer[api.Disk]
}

// NewDisk takes a first look.
func NewDisk(measure func() (store.Space, error), minFree int64, log *slog.Logger) *Disk {
	d := &Disk{measure: measure, minFree: minFree, log: log}
	d.look()
	return d
}

// Latest is what the last look found, or nil if none has succeeded.
func (d *Disk) Latest() *api.Disk { return d.latest.Load() }

// Watch looks until ctx is done, more often as the limit nears.
func (d *Disk) Watch(ctx context.Context) {
	for {
		select {
		case <-time.After(d.look()):
		case <-ctx.Done():
			return
		}
	}
}

func (d *Disk) look() (next time.Duration) {
	space, err := d.measure()
	if err != nil {
		d.log.Error("cannot measure the disk", "error", err)
		return 10 * time.Second
	}
	disk := &api.Disk{UsedBytes: space.UsedBytes, FreeBytes: space.FreeBytes, MinFreeBytes: max(d.minFree, space.ReserveBytes+drainBytes)}
	disk.Low = disk.FreeBytes < disk.MinFreeBytes || space.FreeInodes < space.ReserveInodes+drainInodes
	before := d.latest.Swap(disk)
	if wasLow := before != nil && before.Low; disk.Low && !wasLow {
		d.log.Warn("the disk is nearly full: new messages are refused", "freeBytes", disk.FreeBytes, "minFreeBytes", disk.MinFreeBytes, "freeInodes", space.FreeInodes)
	} else if wasLow && !disk.Low {
		d.log.Info("the disk has room again", "freeBytes", disk.FreeBytes)
	}
	if disk.Low {
		return 250 * time.Millisecond
	}
	headroom := min(disk.FreeBytes-disk.MinFreeBytes, fastestFill)
	return max(20*time.Millisecond, time.Duration(headroom*int64(time.Second)/fastestFill))
}
