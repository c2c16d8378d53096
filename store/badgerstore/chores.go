package badgerstore

import "time"

// later runs a chore after those before it, unless the volume fails first.
func (v *volume) later(chore func() error) {
	select {
	case v.chores <- chore:
	case <-v.alive.Done():
	}
}

func (v *volume) runChores(sealed []uint32) {
	defer close(v.choresRun)
	v.countSealed(sealed)
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	for v.alive.Err() == nil {
		chore, open := v.witness.sync, true
		select {
		case chore, open = <-v.chores:
		case <-seconds.C:
		case <-v.alive.Done():
			return
		}
		if !open || v.alive.Err() != nil {
			return
		}
		if err := chore(); err != nil {
			v.fail(err)
		}
	}
}
