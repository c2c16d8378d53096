package queue

import (
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
)

const (
	// laggingAfter is how long a group may owe a message before it counts as lagging.
	laggingAfter = time.Minute
	// troubleStep is how many groups one step looks at, so that writes do not wait for them all.
	troubleStep = 2000
)

// TroubleSearch is a search in progress for the groups in one kind of trouble.
type TroubleSearch struct {
	Trouble api.Trouble
	Most    int
	Result  api.GroupList

	after Address
	total int
	worst ranking
}

// FindTroubled takes one step of a search. Only the worst groups are described; the rest are counted.
func (q *Queue) FindTroubled(b *writer.Batch, s *TroubleSearch) (done bool, err error) {
	var groups []*group
	for s.after = range q.GroupsAfter(s.after) {
		g, _ := q.findGroup(s.after) // it has just been listed
		if groups = append(groups, g); len(groups) == troubleStep {
			break
		}
	}
	if s.Trouble == api.TroubleLagging {
		fetchOwed(b, groups)
	}
	now := writer.Time(b.Stamp())
	for _, g := range groups {
		r, troubled := rank{lag: g.lag(), group: g}, false
		switch s.Trouble {
		case api.TroubleDead:
			r.dead, troubled = g.dead, g.dead > 0
		case api.TroubleDown:
			troubled = r.lag > 0 && g.pusher != nil && g.pusher.down()
		case api.TroubleLagging:
			oldest, _, err := g.oldestOwed(b)
			if err != nil {
				return true, err
			}
			troubled = g.blocked() || !oldest.IsZero() && now.Sub(oldest) > laggingAfter
		}
		if troubled {
			s.total++
			s.worst.offer(r, s.Most)
		}
	}
	if len(groups) == troubleStep {
		return false, nil
	}
	s.Result.Total = &s.total
	s.Result.Items, err = describeAll(b, s.worst.groups())
	return true, err
}
