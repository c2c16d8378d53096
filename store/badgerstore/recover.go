package badgerstore

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/halfway/halfway/store/durable"
	"github.com/halfway/halfway/store/record"
)

// soundJournal is the part of a journal that can be trusted.
type soundJournal struct {
	span
	end     int
	hasData bool
}

// recover reads the journals, and builds again each segment that still has one.
// It changes nothing until it knows that no acknowledged batch is missing, and it
// can be interrupted at any point.
func (v *volume) recover() (err error) {
	if err := cmp.Or(os.MkdirAll(v.journals.dir, 0o700), os.MkdirAll(v.segments.dir, 0o700)); err != nil {
		return err
	}
	if v.witness, err = openWitness(filepath.Join(v.dir, WitnessFile)); err != nil {
		return err
	}
	numbers, err := numbersIn(v.journals.dir)
	if err != nil {
		return err
	}
	sound, err := v.readJournals(numbers)
	if err != nil {
		return err
	}
	segments, err := numbersIn(v.segments.dir)
	if err != nil {
		return err
	}
	var newest span
	if len(sound) > 0 {
		newest = sound[len(sound)-1].span
	} else if len(segments) > 1 || len(segments) == 1 && (len(numbers) == 0 || numbers[0] != 1 || segments[0] != 1) {
		// Only a crash in the store's very first batch leaves a segment with no sound journal.
		return record.Damaged("the journal in %s is missing or unreadable: restore a backup", v.journals.dir)
	}
	if newest.last < v.witness.number {
		return v.witness.refusal(fmt.Sprintf("the journal in %s ends at batch %d, and %d were acknowledged", v.journals.dir, newest.last, v.witness.number))
	}

	// What lies beyond the last sound batch was never acknowledged, and its names will be used again.
	for _, number := range segments {
		if number > newest.segment {
			err = cmp.Or(err, v.segments.remove(number))
		}
	}
	for _, number := range numbers[len(sound):] {
		err = cmp.Or(err, os.Remove(v.journals.path(number)))
	}
	err = cmp.Or(err, v.journals.removeSpare())
	for i := 0; i < len(sound) && err == nil; i++ {
		err = v.rebuild(sound[i])
		v.journals.finished = append(v.journals.finished, sound[i].span)
	}
	return cmp.Or(err, durable.SyncDirectory(v.journals.dir), durable.SyncDirectory(v.dir))
}

// numbersIn lists the numbered names in a directory, in order.
func numbersIn(dir string) (numbers []uint32, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if number, err := strconv.ParseUint(entry.Name(), 10, 32); err == nil && entry.Name() == numberedName(uint32(number)) {
			numbers = append(numbers, uint32(number))
		}
	}
	return numbers, err
}

// readJournals keeps the log up to the first batch that is missing. It refuses
// to drop later ones, unless the operator has deleted the witness to accept that.
func (v *volume) readJournals(numbers []uint32) (sound []soundJournal, err error) {
	var last uint64
	for i, number := range numbers {
		data, err := os.ReadFile(v.journals.path(number))
		if err != nil {
			return nil, err
		}
		batches, end := parseJournal(number, data)
		follows := len(batches) > 0 && (i == 0 || batches[0].Number == last+1)
		if follows {
			last = batches[len(batches)-1].Number
			journal := soundJournal{span: span{number, last}, end: end}
			for _, batch := range batches {
				journal.hasData = journal.hasData || len(batch.Data) > 0
				batch.Changes, batch.Data = bytes.Clone(batch.Changes), nil
				v.recovered = append(v.recovered, batch)
			}
			sound = append(sound, journal)
		}
		// A crash can tear only the newest batch. If a later batch or journal exists, this is damage.
		damaged := holdsBatch(number, data[end:], last+2) || !follows && (len(batches) > 0 || i+1 < len(numbers))
		if damaged && !v.witness.missing {
			return nil, v.witness.refusal("the journal " + v.journals.path(number) + " is damaged, or the one before it is")
		}
		if damaged || !follows {
			break
		}
	}
	return sound, nil
}

// rebuild cuts a journal's torn end off, and makes its segment anew.
func (v *volume) rebuild(journal soundJournal) error {
	file, err := os.OpenFile(v.journals.path(journal.segment), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// The sync covers a last batch that a killed process wrote, and that is only in the page cache.
	if err := cmp.Or(file.Truncate(int64(journal.end)), file.Sync()); err != nil || !journal.hasData {
		return err
	}
	data := make([]byte, journal.end)
	if _, err := file.ReadAt(data, 0); err != nil {
		return err
	}
	batches, end := parseJournal(journal.segment, data)
	if end != journal.end {
		return record.Damaged("the journal %s changed while it was read", file.Name())
	}
	if err := v.segments.remove(journal.segment); err != nil {
		return err
	}
	rebuilt, err := v.segments.create(journal.segment)
	if err == nil {
		err = rebuilt.put(batches)
	}
	if err != nil {
		return err
	}
	return v.segments.seal(rebuilt)
}
