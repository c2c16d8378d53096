package engine

import (
	"maps"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// An entry of the log is its kind, the size of the batch's data, what that kind holds, and a checksum.
const (
	logWrites     = iota // keys with their values
	logPages             // nothing: the data is part of a checkpoint in progress
	logCheckpoint        // the root, and what each segment holds
)

func newLogEntry(kind, dataBytes, room int) record.Value {
	return record.NewValue(room + 16).Count(kind).Count(dataBytes)
}

// logKey ties an entry's checksum to its place.
func logKey(batch Batch) string {
	return record.Key("log", batch.Number, uint64(batch.Segment), uint64(batch.Block))
}

// encodeCheckpoint says that the tree at root holds every write before the batch replayFrom.
func encodeCheckpoint(dataBytes int, root pointer, replayFrom uint64, segments map[uint32]*usage) record.Value {
	log := root.appendTo(newLogEntry(logCheckpoint, dataBytes, 64+12*len(segments)).Uint(replayFrom))
	for _, number := range slices.Sorted(maps.Keys(segments)) {
		log = log.Uint(uint64(number)).Int(segments[number].total).Int(segments[number].live)
	}
	return log
}

type logEntry struct {
	Batch
	kind, dataBytes int
	rest            record.Fields
}

func decodeLog(batches []Batch) ([]logEntry, error) {
	entries := make([]logEntry, len(batches))
	for i, batch := range batches {
		sound, err := store.Unseal(logKey(batch), batch.Changes)
		if err != nil || i > 0 && batch.Number != batches[i-1].Number+1 {
			return nil, record.Damaged("batch %d of the log is unreadable, or the one before it is missing", batch.Number)
		}
		fields := record.ReadShared(sound)
		entries[i] = logEntry{Batch: batch, kind: fields.Count(logCheckpoint), dataBytes: int(readUint32(&fields))}
		entries[i].rest = fields
	}
	return entries, nil
}

// replay finds the latest checkpoint, and puts the writes that it lacks back in memory.
func (e *Engine) replay() error {
	batches, err := e.volume.Log()
	if err != nil {
		return err
	}
	log, err := decodeLog(batches)
	if e.head.next.Segment = 1; err != nil || len(log) == 0 {
		return err
	}
	replayFrom := uint64(1)
	for _, entry := range slices.Backward(log) {
		if entry.kind == logCheckpoint {
			if replayFrom, err = e.loadCheckpoint(entry.rest); err != nil {
				return err
			}
			break
		}
	}
	if log[0].Number > replayFrom {
		return record.Damaged("batches %d to %d of the log are missing", replayFrom, log[0].Number-1)
	}
	for _, entry := range log[replayFrom-log[0].Number:] {
		e.head.written[entry.Segment] += int64(entry.dataBytes)
		if entry.kind == logWrites {
			if err := e.remember(entry.rest); err != nil {
				return err
			}
		}
	}
	last := log[len(log)-1]
	e.head.number, e.head.next.Segment = last.Number, last.Segment+1
	return nil
}

func (e *Engine) loadCheckpoint(fields record.Fields) (replayFrom uint64, err error) {
	replayFrom, e.version.root = fields.Uint(), readPointer(&fields)
	for fields.More() {
		number := readUint32(&fields)
		e.segments[number] = &usage{total: fields.Int(), live: fields.Int()}
	}
	return replayFrom, fields.Close("a checkpoint", "")
}
