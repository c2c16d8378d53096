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
	// A burst that a pause let build up will not come again. So delays start only once
	// crowded batches have outnumbered the others by lastingCrowd.
	lastingCrowd    = 8
	commandsPerWake = 16
)

// groupCommitDelay decides how long the next batch waits to fill up.
type groupCommitDelay struct {
	mutex      sync.Mutex
	unanswered int // commands
	goal       int
	reached    chan struct{} // closed when unanswered reaches goal
	crowding   int           // from zero to twice lastingCrowd
	skip       int           // batches that are still to go without a delay
}

// submitted counts a new command, and reports whether the writer should wake for it.
// During a delay it wakes for several at once, and at the end in any case.
func (d *groupCommitDelay) submitted() (wake bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.unanswered++; d.reached != nil && d.unanswered >= d.goal {
		close(d.reached)
		d.reached = nil
	}
	return d.reached == nil || d.unanswered%commandsPerWake == 0
}

// answering is called before a batch's commands are answered. It returns what to await, or nil for no delay.
func (d *groupCommitDelay) answering(commands int) <-chan struct{} {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.goal, d.reached = d.unanswered*9/10, nil
	d.unanswered -= commands
	crowded := d.goal >= fewestToWaitFor
	if crowded {
		d.crowding = min(d.crowding+1, 2*lastingCrowd)
	} else {
		d.crowding = max(d.crowding-1, 0)
	}
	if d.skip = max(0, d.skip-1); d.skip == 0 && crowded && d.crowding >= lastingCrowd && d.unanswered < d.goal {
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
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.reached, d.skip = nil, batchesAfterMiss
	}
}
