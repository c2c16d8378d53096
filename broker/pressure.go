package broker

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/store/writer"
)

// Under pressure only new messages are refused: decisions and acks are what
// drain the system.

// maxHalvesInFlight bounds the writers' queues to a fraction of a second of work.
const maxHalvesInFlight = 32_000

// shed refuses the halves that the caller has no room for, and returns how many it let in.
func (b *Broker) shed(caller capacity.Caller, operations []Operation) (admitted int64) {
	var halves int64
	for i := range operations {
		if operations[i].bringsHalf() {
			halves++
		}
	}
	if halves == 0 {
		return 0
	}
	admitted = b.shared.halves.TakeUpTo(caller, halves)
	for i := len(operations) - 1; halves > admitted; i-- {
		if operations[i].bringsHalf() {
			operations[i].Err = api.Problemf(api.CodeOverloaded, "too many new messages are waiting to be written: slow down, and send it again")
			halves--
		}
	}
	return admitted
}

func (o *Operation) bringsHalf() bool { return o.Half != nil && o.Err == nil }

// diskRefusal caches the 507, since wording it looks at every topic.
type diskRefusal struct {
	problem *api.Problem
	until   int64
}

func (b *Broker) diskRefusal(batch *writer.Batch) error {
	disk := b.config.Disk()
	if disk == nil || !disk.Low {
		return nil
	}
	if batch.Now() >= b.diskLow.until {
		b.diskLow = diskRefusal{until: batch.Now() + int64(time.Second), problem: api.Problemf(api.CodeDiskLow,
			"the store is low on disk space, inodes or open files (%s free, %s required), so new messages are refused; the store uses %s; %s",
			size(disk.FreeBytes), size(disk.MinFreeBytes), size(disk.UsedBytes), b.largestHolder())}
	}
	return b.diskLow.problem
}

func (b *Broker) largestHolder() string {
	topic, laggard := b.ledger.Queue.LargestTopic()
	producer, undecided := b.ledger.LargestProducer()
	switch {
	case undecided > topic.Bytes:
		return fmt.Sprintf("the undecided halves of producer %q hold the most (%s): decide them, or free other space", producer, size(undecided))
	case laggard != "":
		return fmt.Sprintf("topic %q holds the most (%s), and its group %q is behind: let that group catch up or delete it, "+
			"then lower the topic's retention or maxBytes; or delete the topic", topic.Name, size(topic.Bytes), laggard)
	case topic.Bytes > 0:
		return fmt.Sprintf("topic %q holds the most (%s): lower its retention or maxBytes, or delete it", topic.Name, size(topic.Bytes))
	}
	return "no topic or undecided half holds any of it: wait for space to be reclaimed, lower --retention, or free other space"
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
