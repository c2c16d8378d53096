package badgerstore

import "time"

// later runs a job after those before it, unless the volume fails first.
func (v *volume) later(job func() error) {
	select {
	case v.jobs <- job:
	case <-v.alive.Done():
	}
}

func (v *volume) runJobs(sealed []uint32) {
	defer close(v.jobsEnded)
	v.countSealed(sealed)
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	for v.alive.Err() == nil {
		job, open := v.witness.sync, true
		select {
		case job, open = <-v.jobs:
		case <-seconds.C:
		case <-v.alive.Done():
			return
		}
		if !open || v.alive.Err() != nil {
			return
		}
		if err := job(); err != nil {
			v.fail(err)
		}
	}
}
