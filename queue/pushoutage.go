package queue

import (
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
)

const (
	firstPushGap   = 500 * time.Millisecond
	longestPushGap = time.Minute
	// A message that is still turned away after this many recoveries is taken to be the
	// cause itself. From then on it waits alone, and the group goes on.
	recoveriesToBlame = 2
)

// outage is the state of a push endpoint that is down. The zero value is one that is up.
type outage struct {
	downSince int64
	failures  int   // in a row, of the calls made one at a time
	tryAt     int64 // zero once the next call may go
}

func (o *outage) down() bool { return o.downSince != 0 }

// pushGap doubles with each failure.
func pushGap(failures int) time.Duration {
	return min(firstPushGap<<min(failures, 10), longestPushGap)
}

// followEndpoint begins, prolongs or ends an outage. Calls that were already out
// when it began or ended are old news, and can only ask for a longer wait.
func (p *pusher) followEndpoint(b *writer.Batch, push *Push, it *item, outcome PushOutcome) {
	g, log := p.group, p.group.topic.queue.config.Log
	switch latest := push == p.current; {
	case outcome.Result == "":
	case outcome.Result != api.PushResultUnavailable:
		if latest && p.down() {
			log.Info("a push endpoint is back", "topic", g.topic.Name, "group", g.name)
			p.outage = outage{}
			g.releaseTurnedAway(b)
			p.renew()
		}
	case p.down():
		if latest {
			p.failures++
			p.wait(b, pushGap(p.failures))
		}
		p.wait(b, outcome.RetryAfter)
	case latest && (!outcome.Connected || it == nil || it.recoveries < recoveriesToBlame):
		log.Warn("a push endpoint is down", "topic", g.topic.Name, "group", g.name, "error", outcome.Error)
		p.downSince = b.Stamp()
		p.wait(b, max(pushGap(0), outcome.RetryAfter))
		p.renew()
		p.recall(b)
	}
}

func (p *pusher) wait(b *writer.Batch, gap time.Duration) {
	p.tryAt = max(p.tryAt, b.Now()+int64(min(gap, longestPushGap)))
}

// postpone takes back a message that found the endpoint unavailable. It spends no attempt.
func (p *pusher) postpone(b *writer.Batch, it *item, retryAfter time.Duration) {
	g := p.group
	if p.down() && retryAfter <= longestPushGap { // the whole group waits that long
		it.move(&g.turnedAway, b.Stamp())
		return
	}
	it.retryAt = b.Now() + int64(max(retryAfter, pushGap(int(it.recoveries))))
	if !p.down() {
		it.countRecovery()
	}
	g.activate(b, it)
}

func (it *item) countRecovery() { it.recoveries = min(it.recoveries+1, 100) }

func (g *group) releaseTurnedAway(b *writer.Batch) {
	for g.turnedAway.Len() > 0 {
		it := g.turnedAway.First()
		it.countRecovery()
		g.activate(b, it)
	}
}

// nextTurnedAway is what to try in an outage once there is nothing else. The others go first,
// so that a message which the endpoint cannot take does not pass for an outage for ever.
func (d *dispatch) nextTurnedAway() *item {
	if d.turnedAway.Len() == 0 || d.outOfTurn || d.batch.Full() {
		return nil
	}
	return d.turnedAway.First()
}

// endGap lets the next call go once its time has come.
func (p *pusher) endGap(b *writer.Batch) {
	if p != nil && p.tryAt != 0 && p.tryAt <= b.Now() {
		p.tryAt = 0
		p.offerRoom()
	}
}

// wakeAt is when a push group must work again by itself. If its log could not be
// read, it has no consumer that would come back and ask.
func (p *pusher) wakeAt(b *writer.Batch, readFault error) int64 {
	switch {
	case p != nil && p.tryAt != 0:
		return p.tryAt
	case p != nil && readFault != nil:
		return b.Now() + int64(longestPushGap)
	}
	return writer.Never
}
