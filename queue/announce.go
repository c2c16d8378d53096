package queue

import (
	"time"

	"github.com/halfway/halfway/store/writer"
)

// A frame and its ack cost more than the transaction that they carry. When
// commits come fast and spread over many topics, each would get a frame of its
// own, and leave little of the processor for producers. So past Limits.Wakes the
// busy topics take turns at telling their readers, and a frame carries what has gathered.
const (
	// wakesPerCore, in a second, take about a tenth of it.
	wakesPerCore = 3000
	// freeWakes in each batch need no turn, so neither does a lone message.
	freeWakes = 4
	// wakeBurst is how long unused turns are saved up.
	wakeBurst       = 200 * time.Millisecond
	longestWakeWait = 100 * time.Millisecond
	// Waiting gains little once a topic has gathered fullWake messages, or if it had none for quietAfter.
	fullWake   = 16
	quietAfter = 500 * time.Millisecond
)

// wakeTurns spaces out the times at which topics tell their readers.
type wakeTurns struct {
	batch   uint64
	inBatch int
	latest  int64 // the time of the last turn that was given out
}

// take returns when a topic may tell its readers.
func (w *wakeTurns) take(b *writer.Batch, perSecond int) int64 {
	if w.batch != b.Number() {
		w.batch, w.inBatch = b.Number(), 0
	}
	if w.inBatch++; w.inBatch <= freeWakes {
		return 0
	}
	w.latest = max(w.latest, b.Now()-int64(wakeBurst)) + int64(time.Second)/int64(perSecond)
	w.latest = min(w.latest, b.Now()+int64(longestWakeWait))
	return w.latest
}

// scheduleAnnouncement is called for each message that joins the log.
func (t *topic) scheduleAnnouncement(b *writer.Batch) {
	switch unannounced := t.Next - t.announced; {
	case len(t.hasCredit) == 0 && t.feed == nil:
		t.announced = t.Next // nobody waits
	case unannounced >= fullWake:
		b.Soon(&t.announcer)
	case t.announcer.Queued():
	case len(t.recent) < 2 || t.recent[len(t.recent)-2].JoinedAt <= b.Ago(quietAfter):
		b.Soon(&t.announcer)
	default:
		b.Set(&t.announcer, t.queue.wakeTurns.take(b, t.queue.Limits.Wakes))
	}
}

// refreshFeed passes on a change that is not a new message, and so concerns only the tails.
func (t *topic) refreshFeed(b *writer.Batch) {
	if t.feed != nil && !t.announcer.Queued() {
		b.Soon(&t.announcer)
	}
}

// announce tells the groups now, since their deliveries wait for the batch
// anyway, and the tails once it is durable.
func (t *topic) announce(b *writer.Batch) {
	if feed := t.feed; feed != nil {
		log := t.Log
		b.AfterDurable(func() { feed.publish(log) })
	}
	for g := range t.hasCredit {
		b.Soon(&g.timer)
	}
	clear(t.hasCredit)
	t.announced = t.Next
}

// caughtUp reports that the group has nothing to offer before its topic's next announcement, which will wake it.
func (g *group) caughtUp() bool {
	_, waiting := g.topic.hasCredit[g]
	return waiting && g.cursor >= g.topic.announced && g.unsettledCount == g.leased.Len()
}
