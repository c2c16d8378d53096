package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/lookup"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

const (
	pageSize = 512
	// mostFaults is how many are listed. One lost table can cause millions.
	mostFaults = 20
)

// Contents counts what a store holds.
type Contents struct{ Namespaces, Topics, Messages, Transactions, Undecided, DeadLetters int }

// discardWrites lets the broker load a store, and drops what its timers then write.
type discardWrites struct{ store.Store }

func (discardWrites) Apply([]store.Write) error { return nil }

// noCalls makes no check calls.
type noCalls struct{}

func (noCalls) Call(ctx context.Context, _ txn.Check, _ [][]byte) txn.Outcome {
	<-ctx.Done()
	return txn.Outcome{}
}

// checkLoads returns the error that a gateway would meet on starting with a namespace.
func checkLoads(namespace store.Store) error {
	core, err := broker.Open(discardWrites{namespace}, broker.Config{Caller: noCalls{}})
	if err != nil {
		return err
	}
	return core.Close()
}

// eachNamespace names the namespace in an error, unless it is the default one.
func eachNamespace(whole store.Store, visit func(store.Store) error) error {
	names, err := store.Namespaces(whole)
	for _, name := range names {
		if deleting, _ := broker.IsDeleting(whole, name); deleting { // the visit reports a mark that cannot be read
			continue
		}
		if fault := visit(store.Namespace(whole, name)); fault != nil && name != store.DefaultNamespace {
			err = errors.Join(err, fmt.Errorf("namespace %q: %w", name, fault))
		} else {
			err = errors.Join(err, fault)
		}
	}
	return err
}

// inspect follows every reference between a store's records, and changes none.
// Checksums show a record that was altered; this shows one that is gone. Progress
// is called for each body, message and transaction.
func inspect(ctx context.Context, whole store.Store, progress func()) (Contents, error) {
	var contents Contents
	err := eachNamespace(whole, func(namespace store.Store) error {
		if err := checkLoads(namespace); err != nil {
			return err
		}
		contents.Namespaces++
		bodies, err := readableBodies(ctx, namespace, progress)
		if err != nil {
			return err
		}
		i := &inspection{ctx: ctx, store: namespace, bodies: bodies, contents: &contents, progress: progress}
		// One command does it all, so that no timer moves anything meanwhile.
		w := writer.Start(cacheIndex(discardWrites{namespace}), nil)
		var failure error
		err = w.Do(writer.Command{Run: func(batch *writer.Batch) bool {
			defer batch.StopTimers()
			failure = i.run(batch)
			return true
		}})
		return errors.Join(i.verdict(), failure, err, w.Close())
	})
	return contents, err
}

type inspection struct {
	ctx      context.Context
	store    store.Reader
	bodies   bodySet // those already read
	contents *Contents
	progress func()
	batch    *writer.Batch
	ledger   *txn.Ledger

	faults []error
	found  int
	// What the transactions say there must be.
	transactions, undecided, delayed, held int
}

// note keeps damage for the verdict, and returns any other error.
func (i *inspection) note(err error) error {
	if !errors.Is(err, store.ErrCorrupt) {
		return err
	}
	if i.found++; i.found <= mostFaults {
		i.faults = append(i.faults, err)
	}
	return nil
}

func (i *inspection) damaged(format string, args ...any) { _ = i.note(record.Damaged(format, args...)) }

func (i *inspection) verdict() error {
	if i.found > mostFaults {
		return errors.Join(append(i.faults, fmt.Errorf("and %d more", i.found-mostFaults))...)
	}
	return errors.Join(i.faults...)
}

func (i *inspection) run(batch *writer.Batch) (err error) {
	i.batch = batch
	if i.ledger, err = txn.Load(batch, txn.Config{Defaults: txn.DefaultCheckSettings, Log: quiet}); err != nil {
		return err
	}
	for topic := range i.ledger.Queue.TopicNames("") {
		if err := errors.Join(i.log(topic), i.deadLetters(topic), i.note(i.ledger.Queue.CheckHistory(i.batch, topic))); err != nil {
			return err
		}
	}
	err = i.eachTransaction()
	if err != nil {
		return err
	}
	i.contents.Transactions += i.transactions
	i.contents.Undecided += i.undecided
	if i.found > 0 {
		return nil // the totals would only repeat it
	}
	return i.totals()
}

func (i *inspection) log(topic string) error {
	log, err := i.ledger.Queue.Log(topic)
	i.contents.Topics++
	for offset := log.First; offset < log.Next && err == nil; {
		var entries []queue.Entry
		entries, err = log.Read(i.store, offset, pageSize)
		offset, err = offset+int64(max(len(entries), 1)), i.note(err)
		for n := 0; n < len(entries) && err == nil; n++ {
			i.contents.Messages++
			err = i.body(entries[n].Ref, "offset %d of topic %q", entries[n].Offset, topic)
		}
	}
	return err
}

func (i *inspection) body(message queue.Ref, of string, args ...any) error {
	if i.progress(); i.bodies.has(message) {
		return i.ctx.Err()
	}
	body, err := record.Get(i.store, txn.BodyKey(message))
	if body == nil && err == nil {
		i.damaged("the body of "+of+" is missing", args...)
	}
	return errors.Join(i.note(err), i.ctx.Err())
}

func (i *inspection) deadLetters(topic string) error {
	groups, err := i.ledger.Queue.GroupNames(topic)
	for n := 0; n < len(groups) && err == nil; n++ {
		err = i.note(i.deadLettersOf(queue.Address{Topic: topic, Group: groups[n]}))
	}
	return err
}

func (i *inspection) deadLettersOf(address queue.Address) error {
	group, err := i.ledger.Queue.Group(i.batch, address)
	listed := 0
	for from := int64(0); err == nil; {
		var letters []queue.DeadLetter
		if letters, err = i.ledger.Queue.DeadLetters(i.batch, address, from, pageSize); len(letters) == 0 {
			break
		}
		for n := 0; n < len(letters) && err == nil; n++ {
			from = letters[n].Offset + 1
			err = i.body(letters[n].Ref, "the dead letter at offset %d of topic %q", letters[n].Offset, address.Topic)
		}
		listed += len(letters)
	}
	if i.contents.DeadLetters += listed; err == nil && int64(listed) != group.Dead {
		i.damaged("group %q of topic %q has %d of its %d dead letters", address.Group, address.Topic, listed, group.Dead)
	}
	return err
}

// eachTransaction finds each one by its id, which tests the index too.
func (i *inspection) eachTransaction() error {
	for end := uint64(math.MaxUint64); ; {
		var ids []string
		err := txn.StoredNames(i.store, 1, end, pageSize, func(names lookup.Names) { ids, end = append(ids, names.ID), names.Number })
		i.fetch(ids)
		for n := 0; n < len(ids) && err == nil; n++ {
			i.transactions++
			err = i.note(i.transaction(ids[n]))
		}
		if err != nil || len(ids) < pageSize {
			return err
		}
	}
}

// fetch reads a page of transactions together, in place of the last page.
func (i *inspection) fetch(ids []string) {
	i.batch.Forget()
	for range 2 { // the index, and then the records that it names
		for _, id := range ids {
			i.ledger.Want(i.batch, id)
		}
		i.batch.Fetch()
	}
}

func (i *inspection) transaction(id string) error {
	i.progress()
	found, err := i.ledger.Summaries(i.batch, []string{id}, "")
	if err == nil && len(found) == 0 {
		return record.Damaged("transaction %q cannot be found by its id", id)
	}
	var tx txn.Described
	if err == nil {
		// Asking as its producer skips each message's standing in each group, which is slow. CheckHistory covers those records.
		tx, err = i.ledger.Describe(i.batch, id, found[0].Producer)
	}
	if err != nil {
		return fmt.Errorf("transaction %q: %w", id, err)
	}
	if tx.State == api.StatePending || tx.State == api.StateParked {
		i.undecided++
	}
	i.delayed, i.held = i.delayed+tx.Delayed, i.held+tx.Held
	for n := 0; n < len(tx.Messages) && err == nil; n++ {
		// Those with an offset were met in their logs, or have left them.
		if message := tx.Messages[n]; message.Offset == 0 && !message.Removed {
			err = i.body(tx.Refs[n], "message %q", message.ID)
		}
	}
	return errors.Join(err, i.ctx.Err())
}

// totals finds the lost records that nothing else refers to.
func (i *inspection) totals() error {
	stats, err := i.ledger.Totals(i.batch)
	count := func(prefix string) (records int) {
		err = errors.Join(err, record.Each(i.store, prefix, func(store.Pair) error {
			records++
			return i.ctx.Err()
		}))
		return records
	}
	delayed := count(record.Scheduled)
	held, broken := i.ledger.CountHeld(i.store)
	switch {
	case err != nil:
	case broken != nil:
		err = i.note(broken)
	case held != i.held:
		i.damaged("of %d held messages, %d wait behind their ordering key", i.held, held)
	case stats.Pending+stats.Parked != i.undecided:
		i.damaged("of %d undecided transactions, %d are on the schedule of checks", i.undecided, stats.Pending+stats.Parked)
	case delayed != i.delayed:
		i.damaged("of %d delayed messages, %d are on the schedule", i.delayed, delayed)
	default:
		err = i.note(i.orphans())
	}
	return err
}

// orphans finds a log whose topic is gone. It reads one entry of each log.
func (i *inspection) orphans() error {
	for from := record.Log; ; {
		first, err := i.store.Scan(from, store.PrefixEnd(record.Log), 1)
		if len(first) == 0 {
			return err
		}
		id := record.LastNumber(first[0].Key[:len(record.Key(record.Log, 0))])
		if topic, err := record.Get(i.store, record.Key(record.Topic, id)); topic == nil {
			return cmp.Or(err, record.Damaged("the topic of a log (key %q) is missing", first[0].Key))
		}
		from = record.Key(record.Log, id+1)
	}
}
