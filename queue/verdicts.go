package queue

import (
	"maps"
	"sync/atomic"

	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/store/writer"
)

// A filter needs bodies, which the writer never reads. So a filtered group asks
// Queue.Judge for the verdicts on a stretch of its log, and its cursor follows them.

// One judgement covers this many messages at most, and ends at so many that cannot be judged.
const (
	judgementSpan   = 2048
	judgementFaults = 256
)

// Verdict is what a filter makes of one message.
type Verdict struct {
	Matches bool
	// Fault, if set, says why it cannot be judged.
	Fault string
}

// Judgement is a group's request for verdicts. Whoever serves it reads the log
// from Next, calls Add until it is Complete or has had its share of time, gives
// it to Queue.Judged, and closes Done.
type Judgement struct {
	Log    Log
	Tags   Tags
	Filter *filter.Filter
	// Idle means that no member waits for it.
	Idle bool
	// Err says why the message at Next could not be read.
	Err  error
	Done chan struct{}

	verdicts
	group     *group
	withdrawn atomic.Bool
}

// verdicts are those of consecutive messages.
type verdicts struct {
	first   int64
	matches []bool
	faults  map[int64]string
}

// Next is the first offset with no verdict.
func (v *verdicts) Next() int64 { return v.first + int64(len(v.matches)) }

// Add gives the verdict on the message at Next.
func (j *Judgement) Add(verdict Verdict) {
	if verdict.Fault != "" {
		j.faults[j.Next()] = verdict.Fault
	}
	j.matches = append(j.matches, verdict.Matches)
}

// Complete reports that no more verdicts are wanted.
func (j *Judgement) Complete() bool {
	return j.Next() == j.Log.Next || len(j.matches) >= judgementSpan || len(j.faults) >= judgementFaults || j.Err != nil || j.withdrawn.Load()
}

// judging is a filtered group's knowledge of the log from its cursor on. None of it is stored.
type judging struct {
	verdicts  verdicts
	requested *Judgement
	failure   error // of reading the message after the verdicts
}

// verdictsAhead drops the verdicts that the cursor has passed, and returns the rest.
func (g *group) verdictsAhead() []bool {
	v := &g.verdicts
	if g.cursor >= v.Next() {
		*v = verdicts{first: g.cursor}
	}
	v.first, v.matches = g.cursor, v.matches[g.cursor-v.first:]
	return v.matches
}

func (g *group) withdrawRequest() {
	if g.requested != nil {
		g.requested.withdrawn.Store(true)
		g.requested = nil
	}
}

// forgetVerdicts is for when the cursor jumps, or the tags or the filter change.
func (g *group) forgetVerdicts() {
	g.withdrawRequest()
	g.judging, g.lastTaken = judging{}, 0
	g.offerAllRoom()
}

func (g *group) offerAllRoom() {
	for member := range g.joined {
		member.offerRoom()
	}
}

// lacksVerdicts reports that the group would judge more of its log for a member.
func (g *group) lacksVerdicts() bool {
	return g.Filter != nil && len(g.verdictsAhead()) < judgementSpan && len(g.verdicts.faults) < judgementFaults &&
		g.verdicts.Next() < g.topic.Next && g.failure == nil
}

// requestVerdicts keeps ahead of a group's members. With none, it goes only as far as the next match.
func (g *group) requestVerdicts(b *writer.Batch) {
	idle := len(g.joined) == 0 && g.pusher == nil
	if !g.lacksVerdicts() || idle && len(g.verdicts.matches) > 0 || g.requested != nil && (idle || !g.requested.Idle) {
		return
	}
	g.withdrawRequest() // it would keep a member behind all the idle groups
	j := &Judgement{
		Log: g.topic.Log, Tags: g.Tags, Filter: g.Filter, Idle: idle, Done: make(chan struct{}),
		verdicts: verdicts{first: g.verdicts.Next(), faults: map[int64]string{}}, group: g,
	}
	g.requested = j
	judge := g.topic.queue.Judge
	b.AfterDurable(func() { judge(j) })
}

// Judged takes in the answer to a request, unless the group has moved on.
func (q *Queue) Judged(b *writer.Batch, j *Judgement) {
	g := j.group
	if g.requested != j {
		return
	}
	g.verdictsAhead()
	maps.Copy(j.faults, g.verdicts.faults)
	g.verdicts.matches, g.verdicts.faults = append(g.verdicts.matches, j.matches...), j.faults
	g.requested, g.failure = nil, j.Err
	g.offerAllRoom()
	b.Soon(&g.timer)
}

// Judging returns a channel that is closed when a member's group has more verdicts
// on the messages before an offset, or nil if it waits for none.
func (q *Queue) Judging(member *Member, before int64) <-chan struct{} {
	if j := member.group.requested; j != nil && j.first < before && !member.left {
		return j.Done
	}
	return nil
}

// findMatch is findTaken for a filtered group. The verdicts cover its tags too.
func (d *dispatch) findMatch() bool {
	for fetched := false; d.err == nil && !d.batch.Full(); {
		ahead := d.verdictsAhead()
		switch {
		case len(ahead) == 0:
			d.err, d.failure = d.failure, nil
			return false
		case ahead[0]:
			d.lastTaken = d.cursor
			return d.readAhead()
		case d.verdicts.faults[d.cursor] == "":
			d.noteRejected(d.batch, d.cursor)
			d.topic.queue.FilteredOut++
		case !d.readAhead():
			return false
		default:
			if !fetched {
				d.fetchDeadAt(d.batch, d.verdicts.faults)
			}
			fetched = true
			d.buryUnjudged(d.batch, d.ahead[0], d.verdicts.faults[d.cursor])
			delete(d.verdicts.faults, d.cursor)
		}
		d.ahead = d.ahead[min(1, len(d.ahead)):]
		d.cursor++
	}
	return false
}

func (g *group) fetchDeadAt(b *writer.Batch, faults map[int64]string) {
	for offset := range faults {
		b.Want(g.deadKey(offset))
	}
	b.Fetch()
}

// buryUnjudged makes a dead letter of a message that no member has seen. That
// does not claim it: a group with another filter may be the one it waits for.
func (g *group) buryUnjudged(b *writer.Batch, entry Entry, reason string) {
	g.topic.queue.Unjudged++
	earlier, err := g.findDead(b, entry.Offset)
	if earlier != nil { // from before a seek back
		return
	}
	if err == nil {
		g.dead++
	}
	g.putDead(b, DeadLetter{Entry: entry, Reason: reason, unjudged: true})
}
