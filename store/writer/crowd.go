package writer

import (
	"sync"
	"time"
)

// A sync of a few commands costs nearly as much as one of many. When a crowd of
// callers each send their next command as soon as they are answered, syncing at
// once splits them into small batches that compete with them for the processor.
// So after answering a crowd, the next batch waits until most of it is back.
// A lone request never waits, and traffic that does not come back soon stops the waiting.
const (
	smallestCrowd = 24
	crowdPatience = 2 * time.Millisecond
	// batchesAfterMiss go without waiting, once a crowd has not come back in time.
	batchesAfterMiss = 32
)

// crowd counts the commands that have been submitted and not answered.
type crowd struct {
	mutex   sync.Mutex
	waiting int
	goal    int
	back    chan struct{} // closed when waiting reaches goal
	missed  int
}

func (c *crowd) arrive() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.waiting++; c.back != nil && c.waiting >= c.goal {
		close(c.back)
		c.back = nil
	}
}

// leave is called before commands are answered. It returns what to await, or nil.
func (c *crowd) leave(answered int) <-chan struct{} {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.goal, c.back = c.waiting*9/10, nil
	c.waiting -= answered
	if c.missed = max(0, c.missed-1); c.missed == 0 && c.goal >= smallestCrowd && c.waiting < c.goal {
		c.back = make(chan struct{})
	}
	return c.back
}

func (c *crowd) await(back <-chan struct{}) {
	patience := time.NewTimer(crowdPatience)
	defer patience.Stop()
	select {
	case <-back:
	case <-patience.C:
		c.missed = batchesAfterMiss
	}
}
