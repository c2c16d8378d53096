package writer

import (
	"sync"
	"time"
)

// A sync of a few commands costs nearly as much as one of many. Busy callers send their
// next command as soon as they are answered. If the next sync started at once, it would
// hold only the first few of them, and compete with the rest for the processor.
// So after many callers are answered, the next batch waits until nine in ten have sent again.
// A lone request never waits.
const (
	fewestToWaitFor = 24
	longestDelay    = 2 * time.Millisecond
	// batchesAfterMiss go without a delay, once the callers have not sent again in time.
	batchesAfterMiss = 32
)

// groupCommitDelay decides how long the next batch waits to fill up.
type groupCommitDelay struct {
	mutex      sync.Mutex
	unanswered int // commands
	goal       int
	reached    chan struct{} // closed when unanswered reaches goal
	skip       int           // batches that are still to go without a delay
}

// submitted counts a new command.
func (d *groupCommitDelay) submitted() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.unanswered++; d.reached != nil && d.unanswered >= d.goal {
		close(d.reached)
		d.reached = nil
	}
}

// answering is called before a batch's commands are answered. It returns what to await, or nil for no delay.
func (d *groupCommitDelay) answering(commands int) <-chan struct{} {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.goal, d.reached = d.unanswered*9/10, nil
	d.unanswered -= commands
	if d.skip = max(0, d.skip-1); d.skip == 0 && d.goal >= fewestToWaitFor && d.unanswered < d.goal {
		d.reached = make(chan struct{})
	}
	return d.reached
}

func (d *groupCommitDelay) await(reached <-chan struct{}) {
	timeout := time.NewTimer(longestDelay)
	defer timeout.Stop()
	select {
	case <-reached:
	case <-timeout.C:
		d.skip = batchesAfterMiss
	}
}
