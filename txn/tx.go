package txn

import (
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// state and actor are stored by number, so their order is part of the format.
type (
	state uint8
	actor uint8
)

const (
	pending state = iota
	parked
	committed
	rolledBack
)

const (
	nobody actor = iota
	byProducer
	byCheck
	byExhaustion
	byOperator
)

var (
	stateNames = []api.State{api.StatePending, api.StateParked, api.StateCommitted, api.StateRolledBack}
	actorNames = []api.DecidedBy{"", api.DecidedByProducer, api.DecidedByCheck, api.DecidedByExhausted, api.DecidedByOperator}
)

func (s state) open() bool { return s < committed }

func (s state) decision() api.Decision {
	if s == committed {
		return api.DecisionCommit
	}
	return api.DecisionRollback
}

// Tx is a transaction without its bodies. An undecided one stays in memory, so
// its fields are packed into 128 bytes.
type Tx struct {
	writer.Slot // At is when its next check or probe is due
	*ending

	id         string
	producer   string
	manifest   string // the parts, encoded
	digest     digest
	seq        uint64
	createdAt  int64
	checkAfter time.Duration

	checks    uint32 // calls made
	spent     uint32 // those that count against checkMax; rechecking a parked half resets it
	events    uint32 // history written, beyond the half and the decision
	lastEvent eventKind
	state     state
	early     bool // the time of its first check has not come
	askAgain  bool // a recheck came while a call was out
}

// ending holds the fields that only a decided or cancelled transaction needs.
type ending struct {
	decidedAt   int64
	cancelledAt int64
	decidedBy   actor
	conflict    bool
	repaired    bool
	reason      string
	places      []place // one for each part, if committed
}

// unended is shared by the undecided transactions, and never changed.
var unended = &ending{}

// part is what routing and searching need to know of one message.
type part struct {
	topic, key, tag string
	ordering        uint64
	delay           time.Duration
	size            int
	extras
}

// extras are the fields that most parts leave at zero. If any is set, they are stored before
// the other fields. An empty string marks them: a part starts with its topic, which is never empty.
type extras struct {
	line      lineID
	deliverAt int64
	trace     span // of the body: the headers that came from the request, and not from the message
}

// place is where a committed message is. Its offset is zero while it is delayed or held.
type place struct {
	queue.Place
	removed bool
	scheduleEntry
	heldAt uint64 // its position in its line, while it is held
}

func (p place) held() bool    { return p.heldAt != 0 }
func (p place) delayed() bool { return p.Offset == 0 && !p.removed && !p.held() }

func (tx *Tx) parts() []part { return tx.appendParts(make([]part, 0, 1)) } // inlined, so one part needs no allocation

func (tx *Tx) appendParts(parts []part) []part {
	for fields := record.ReadString(tx.manifest); fields.More(); {
		parts = append(parts, readPart(&fields))
	}
	return parts
}

func sizeOf(parts []part) (bytes int64) {
	for _, p := range parts {
		bytes += int64(p.size)
	}
	return bytes
}

// stored reports whether any of its messages is in a log, or will be.
func (tx *Tx) stored() bool {
	return slices.ContainsFunc(tx.places, func(p place) bool { return !p.removed })
}

func (tx *Tx) ref(index int) queue.Ref { return queue.Ref{Tx: tx.seq, Index: index} }

// summary is what every answer says of a transaction.
func (tx *Tx) summary() api.Transaction {
	return api.Transaction{
		TxID: tx.id, State: stateNames[tx.state], Producer: tx.producer, CreatedAt: writer.Time(tx.createdAt),
		DecidedAt: writer.Time(tx.decidedAt), DecidedBy: actorNames[tx.decidedBy], Reason: tx.reason,
		Checks: int(tx.checks), Conflict: tx.conflict,
	}
}
