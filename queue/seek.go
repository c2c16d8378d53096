package queue

import (
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/writer"
)

const (
	// clockTolerance lets a caller whose clock is a little ahead say "now".
	clockTolerance = 2 * time.Second
	reasonSought   = "a seek came before its redrive was settled"
)

// locateStart is where a group starts. A position beyond the log is refused:
// taken as the end, it would skip all that the group owes.
func locateStart(b *writer.Batch, log *Log, from Position) (int64, error) {
	if from.Offset > log.Next {
		return 0, api.Invalidf("from", `is %d, past the end of the log: give at most %d, or "latest"`, from.Offset, log.Next)
	}
	if now := writer.Time(b.Stamp()); from.at.After(now.Add(clockTolerance)) {
		return 0, api.Invalidf("from", `is %s, in the future (it is now %s): check its time zone, or give "latest"`,
			from.Text, now.Format(time.RFC3339))
	}
	return log.Locate(b, from)
}

// startAt begins a generation that owes everything from start.
func (g *group) startAt(b *writer.Batch, start int64) {
	g.cursor, g.passFrom, g.rejections = start, start, rejections{}
	g.forgetVerdicts()
	g.generation, g.unsettledCount = g.topic.queue.newID(b), 0
	g.unsettled = unsettled{offsets: bitmap.New(g.unsettledPrefix())}
	g.advanced(b)
	g.saveSettings(b)
}

// Seek is a seek in progress.
type Seek struct {
	Address Address
	To      Position
	Result  api.Group

	moved   bool
	redrive Redrive
}

// Seek makes a group owe everything from a position, and nothing before it. It
// does one step, and must be called again until it is done.
//
// A redriven message may be older than the log, where the cursor cannot find it
// again. Those that the position includes become dead letters for the move, and
// are redriven after it, so a crash between two steps loses none.
func (q *Queue) Seek(b *writer.Batch, s *Seek) (done bool, err error) {
	g, err := q.findGroup(s.Address)
	if err != nil {
		return true, err
	}
	if !s.moved {
		start, err := locateStart(b, &g.topic.Log, s.To)
		if err != nil {
			return true, err
		}
		if !g.buryRedriven(b, s) {
			return false, nil
		}
		g.move(b, start)
		s.moved, s.redrive.Address = true, s.Address
	}
	if done, err = q.Redrive(b, &s.redrive); done && err == nil {
		s.Result, err = g.describe(b)
	}
	return done, err
}

func (g *group) buryRedriven(b *writer.Batch, s *Seek) (done bool) {
	var step []*item
	for _, it := range g.items {
		if it.Offset < g.topic.First && s.To.includes(it.Entry) && len(step) < sweepStep {
			step = append(step, it)
			b.Want(g.deadKey(it.Offset))
		}
	}
	b.Fetch()
	for _, it := range step {
		it.reason = reasonSought
		g.bury(b, it)
		s.redrive.Places = append(s.redrive.Places, Place{Topic: g.topic.id, Offset: it.Offset})
	}
	return len(step) < sweepStep
}

func (g *group) move(b *writer.Batch, start int64) {
	if g.pusher != nil {
		g.pusher.forgetLeases(b)
	}
	g.endPass(b, true)
	g.discardGeneration(b)
	g.startAt(b, start)
	for member := range g.joined {
		clear(member.held)
		member.suspect = nil
		member.offerRoom()
	}
	b.Soon(&g.timer)
}
