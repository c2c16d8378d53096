package txn

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
)

// Outline describes a transaction as lists do: no history, and no content. An
// owner is not told the id of another producer's transaction.
func (l *Ledger) Outline(b *writer.Batch, tx *Tx, owner string) (api.Transaction, error) {
	if err := l.order.chains.fetch(b, tx.seq); err != nil {
		return api.Transaction{}, err
	}
	outline := tx.summary()
	outline.Overdue = tx.overdue(b.Stamp())
	if p := l.producers[tx.producer]; p != nil && tx.state.open() {
		if outline.Warning = p.warning(); outline.Warning == "" && tx.state == pending {
			outline.NextCheckAt = writer.Time(tx.At + b.Skew())
		}
	}
	for i, p := range tx.parts() {
		message := api.TransactionMessage{ID: tx.id + ":" + strconv.Itoa(i), Topic: p.topic, Key: p.key, Tag: p.tag}
		if p.delay != 0 {
			message.Delay = api.FormatDuration(p.delay)
		}
		message.DueAt, message.Cancelled = writer.Time(tx.dueAt(p)), tx.cancelledAt != 0 && tx.cancellable(i, p)
		if l.indexes.open.Has(tx.seq) && !tx.delays(p) {
			message.Holds = l.order.chains.of(slot{p.line, tx.seq}).count
		}
		if tx.state == committed {
			if err := l.describePlace(b, &message, tx.places[i], p, owner); err != nil {
				return api.Transaction{}, err
			}
		}
		outline.Messages = append(outline.Messages, message)
	}
	return outline, nil
}

func (l *Ledger) describePlace(b *writer.Batch, message *api.TransactionMessage, at place, p part, owner string) error {
	message.Offset, message.Removed = at.Offset, at.removed || l.Queue.Deleted(at.Place)
	if message.Held = at.held() && !message.Removed; !message.Held {
		return nil
	}
	holder, err := l.holderOf(b, slot{p.line, at.heldAt})
	if holder != nil && (owner == "" || owner == holder.producer) {
		message.HeldBy = holder.id
	}
	return err
}

// Described is a transaction in full, but for the content of its messages.
type Described struct {
	api.Transaction
	Contents
	// Delayed and Held count its messages that wait.
	Delayed, Held int
}

// Contents says where a transaction's messages are stored, and their size together.
type Contents struct {
	Refs  []queue.Ref
	Bytes int
}

func (tx *Tx) contents() (c Contents) {
	for i, p := range tx.parts() {
		c.Refs, c.Bytes = append(c.Refs, tx.ref(i)), c.Bytes+p.size
	}
	return c
}

// Describe is Outline with the history, and each message's standing in each group.
// An owner sees only its own transactions, and nothing of consumers.
func (l *Ledger) Describe(b *writer.Batch, id, owner string) (Described, error) {
	tx, err := l.find(b, id, owner)
	if err != nil {
		return Described{}, err
	}
	return l.describe(b, tx, owner)
}

// Story is Describe for a transaction that a search found, as it stands now. It
// falls back on the outline if retention has just removed it.
func (l *Ledger) Story(b *writer.Batch, found *Tx, owner string) (api.Transaction, error) {
	tx, err := l.lookUp(b, found.id)
	if tx == nil || tx.seq != found.seq {
		outline, unreadable := l.Outline(b, found, owner)
		return outline, cmp.Or(err, unreadable)
	}
	described, err := l.describe(b, tx, owner)
	return described.Transaction, err
}

func (l *Ledger) describe(b *writer.Batch, tx *Tx, owner string) (described Described, err error) {
	if described.Transaction, err = l.Outline(b, tx, owner); err != nil {
		return described, err
	}
	described.Contents = tx.contents()
	for _, p := range tx.places {
		if p.delayed() {
			described.Delayed++
		} else if p.held() {
			described.Held++
		}
	}
	described.History, err = tx.history(b)
	for i := 0; i < len(tx.places) && owner == "" && err == nil; i++ {
		message := &described.Messages[i]
		if message.Removed && tx.decidedAt <= l.expiredUpTo(b) {
			continue // its groups' history may be gone too
		}
		message.Groups, err = l.Queue.Standings(b, tx.places[i].Place, message.Tag)
	}
	return described, err
}

// MessageID is a message's id, taken apart.
type MessageID struct {
	TxID  string
	Index int
}

// ParseMessageID reads "<txId>:<index>".
func ParseMessageID(field, text string) (MessageID, error) {
	txID, number, _ := strings.Cut(text, ":")
	index, err := strconv.Atoi(number)
	if err != nil || index < 0 || api.CheckTxID(field, txID) != nil {
		return MessageID{}, api.Invalidf(field, `is %.40q: give a message's id, which is its txId, a colon and its index, as in "order-1:0"`, text)
	}
	return MessageID{TxID: txID, Index: index}, nil
}

// Locate finds messages in their logs. The place of one that is in none is zero.
func (l *Ledger) Locate(b *writer.Batch, ids ...MessageID) ([]queue.Place, error) {
	for fetched := true; fetched; fetched = b.Fetch() {
		for _, id := range ids {
			l.Want(b, id.TxID)
		}
	}
	places := make([]queue.Place, len(ids))
	for i, id := range ids {
		tx, err := l.lookUp(b, id.TxID)
		if err != nil {
			return nil, err
		}
		if tx != nil && id.Index < len(tx.places) {
			places[i] = tx.places[id.Index].Place
		}
	}
	return places, nil
}
