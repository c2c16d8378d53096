package badgerstore

import "context"

// jobQueue runs jobs in the background, in the order in which they were added, until the volume fails.
type jobQueue struct {
	alive   context.Context
	waiting chan func() error // nil ends the queue
	ended   chan struct{}
}

func startJobs(alive context.Context, fail func(error), mostWaiting int) *jobQueue {
	q := &jobQueue{alive: alive, waiting: make(chan func() error, mostWaiting), ended: make(chan struct{})}
	go func() {
		defer close(q.ended)
		for job := q.next(); job != nil && alive.Err() == nil; job = q.next() {
			if err := job(); err != nil {
				fail(err)
			}
		}
	}()
	return q
}

func (q *jobQueue) next() func() error {
	select {
	case job := <-q.waiting:
		return job
	case <-q.alive.Done():
		return nil
	}
}

// add waits while the queue is full.
func (q *jobQueue) add(job func() error) {
	select {
	case q.waiting <- job:
	case <-q.alive.Done():
	}
}

func (q *jobQueue) idle() bool { return len(q.waiting) == 0 }

// finish waits for the jobs that were added.
func (q *jobQueue) finish() {
	q.add(nil)
	<-q.ended
}
