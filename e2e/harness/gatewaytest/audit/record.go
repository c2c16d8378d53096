package audit

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"github.com/halfway/halfway/api"
)

// ErrBroken marks an error that lists broken promises. Any other error means
// that the audit could not tell.
var ErrBroken = errors.New("a promise was broken")

const mostBreaches = 20

// transaction is one that the load has sent, or is about to.
type transaction struct {
	serial   int
	messages []message
	id       string // empty while the gateway has yet to name it

	accepted bool         // its half got a 2xx
	intent   api.Decision // the one decision that has been sent for it
	decided  bool         // that decision got a 2xx
}

type message struct {
	topic string
	size  int
}

// body names its transaction, so that a message is known even if its half got no answer.
func (tx *transaction) body(index int) []byte {
	noise := make([]byte, tx.messages[index].size*3/4)
	_, _ = rand.NewChaCha8([32]byte{byte(tx.serial), byte(tx.serial >> 8), byte(tx.serial >> 16), byte(index)}).Read(noise)
	return fmt.Appendf(nil, `[%d,%d,"%s"]`, tx.serial, index, base64.StdEncoding.EncodeToString(noise))
}

func (tx *transaction) String() string { return fmt.Sprintf("transaction %d (%q)", tx.serial, tx.id) }

func (tx *transaction) intendedState() api.State {
	return map[api.Decision]api.State{api.DecisionCommit: api.StateCommitted, api.DecisionRollback: api.StateRolledBack}[tx.intent]
}

type messageRef struct{ serial, index int }

// sighting is a message that a consumer has seen at an offset.
type sighting struct {
	messageRef
	offered bool // to the group
	// confirmedAt numbers the confirmation of its ack, from 1.
	confirmedAt int
}

type topicRecord struct {
	sightings map[int64]*sighting
	tailNext  int64
	epoch     string
}

// record is all that has been promised. Its methods, but for verdict, need the lock.
type record struct {
	sync.Mutex
	transactions []*transaction // by serial
	unfinished   []*transaction // a request for each of these got no answer
	logs         map[string]*topicRecord
	counts       Counts
	breaches     []string
	changed      chan struct{}
}

// update changes the record under its lock, and wakes Await.
func (r *record) update(change func()) {
	r.Lock()
	defer r.Unlock()
	change()
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *record) breach(format string, args ...any) {
	r.breaches = append(r.breaches, fmt.Sprintf(format, args...))
}

func (r *record) verdict() error {
	r.Lock()
	defer r.Unlock()
	if len(r.breaches) == 0 {
		return nil
	}
	return fmt.Errorf("%w, %d times:\n%s", ErrBroken, len(r.breaches), strings.Join(r.breaches[:min(len(r.breaches), mostBreaches)], "\n"))
}

// identify finds the message that has a body, byte for byte.
func (r *record) identify(body []byte) (ref messageRef, found bool) {
	fields := bytes.SplitN(bytes.TrimPrefix(body, []byte("[")), []byte(","), 3)
	if len(fields) < 3 {
		return ref, false
	}
	serial, _ := strconv.ParseUint(string(fields[0]), 10, 31)
	index, _ := strconv.ParseUint(string(fields[1]), 10, 31)
	ref = messageRef{int(serial), int(index)}
	return ref, ref.serial < len(r.transactions) && ref.index < len(r.transactions[serial].messages) &&
		bytes.Equal(body, r.transactions[serial].body(ref.index))
}

// see records a message that any kind of reader got.
func (r *record) see(topic string, seen api.Delivery) *sighting {
	ref, found := r.identify(seen.Body)
	if !found {
		r.breach("offset %d of %s has a body that was never sent: %.60s", seen.Offset, topic, seen.Body)
		return &sighting{}
	}
	tx := r.transactions[ref.serial]
	if tx.id == "" {
		tx.id = seen.TxID
	}
	if tx.intent != api.DecisionCommit {
		r.breach("%s was never committed, and is at offset %d of %s", tx, seen.Offset, topic)
	}
	if seen.ID != fmt.Sprintf("%s:%d", tx.id, ref.index) || topic != tx.messages[ref.index].topic {
		r.breach("message %d of %s came as %q on %s", ref.index, tx, seen.ID, topic)
	}
	sightings := r.logs[topic].sightings
	if earlier := sightings[seen.Offset]; earlier == nil {
		sightings[seen.Offset] = &sighting{messageRef: ref}
	} else if earlier.messageRef != ref {
		r.breach("offset %d of %s was seen holding %s, and now holds %s", seen.Offset, topic, r.transactions[earlier.serial], tx)
	}
	return sightings[seen.Offset]
}
