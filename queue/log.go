package queue

import (
	"errors"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// Ref names a stored message: its transaction's sequence number, and its place there.
type Ref struct {
	Tx    uint64
	Index int
}

// Entry is a message's line in a log. It holds what routing needs, and no body.
type Entry struct {
	Ref
	Offset      int64
	Size        int
	CommittedAt int64
	JoinedAt    int64  // later than CommittedAt for a delayed message
	Ordering    uint64 // a hash of the ordering key, or zero
	Key, Tag    string

	bytesBefore int64 // the size of all earlier entries
}

func (e *Entry) appendTo(value record.Value) record.Value {
	return value.Uint(e.Tx).Count(e.Index).Count(e.Size).Int(e.JoinedAt).Int(e.JoinedAt - e.CommittedAt).
		Uint(e.Ordering).Text(e.Key).Text(e.Tag).Int(e.bytesBefore)
}

func readEntry(fields *record.Fields, key string) Entry {
	e := Entry{Offset: int64(record.LastNumber(key))}
	e.Tx, e.Index, e.Size = fields.Uint(), fields.Count(api.MaxMessages), fields.Count(8*api.MaxRequestBytes)
	e.JoinedAt = fields.Int()
	e.CommittedAt = e.JoinedAt - fields.Int()
	e.Ordering, e.Key, e.Tag, e.bytesBefore = fields.Uint(), fields.Text(), fields.Text(), fields.Int()
	return e
}

func decodeEntry(key string, value []byte) (Entry, error) {
	fields := record.Read(value)
	entry := readEntry(&fields, key)
	return entry, fields.Close("a log entry", key)
}

// Log is a topic's log at one moment. A copy can be read on any goroutine.
type Log struct {
	Name    string
	Epoch   string
	First   int64 // the oldest offset kept
	Next    int64 // the offset of the next message
	Deleted bool

	removedUpTo int64 // when the entry before First joined, or zero if that is not known
	id          uint64
	recent      []Entry // the entries just before Next; only ever appended to
}

func (l *Log) key(offset int64) string { return record.Key(record.Log, l.id, uint64(offset)) }

func (l *Log) firstInMemory() int64 { return l.Next - int64(len(l.recent)) }

// entryAt reads one entry by its key, so that a batch can have fetched it with others.
func (l *Log) entryAt(from store.Reader, offset int64) (Entry, error) {
	if index := offset - l.firstInMemory(); index >= 0 {
		return l.recent[index], nil
	}
	key := l.key(offset)
	values, err := from.Get(key)
	if err != nil {
		return Entry{}, err
	}
	return decodeEntry(key, values[0]) // a missing one is damaged too
}

// Read returns consecutive entries from an offset that the log holds: at least
// one and at most limit, or none at Next. They must not be changed.
func (l *Log) Read(from store.Reader, offset int64, limit int) ([]Entry, error) {
	inMemory := l.firstInMemory()
	if offset >= inMemory {
		entries := l.recent[offset-inMemory:]
		return entries[:min(limit, len(entries))], nil
	}
	count := int(min(int64(limit), inMemory-offset))
	pairs, err := from.Scan(l.key(offset), l.key(offset+int64(count)), count)
	if errors.Is(err, store.ErrCorrupt) && count > 1 {
		return l.Read(from, offset, count/2) // the damage may lie further on
	}
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(pairs))
	for _, pair := range pairs {
		entry, err := decodeEntry(pair.Key, pair.Value)
		if err != nil || entry.Offset != offset+int64(len(entries)) {
			break
		}
		entries = append(entries, entry)
	}
	if len(entries) == 0 {
		return nil, record.Damaged("offset %d of topic %q is missing or unreadable", offset, l.Name)
	}
	return entries, nil
}

// Position is a place in a log, as users give it.
type Position struct {
	Text   string
	Offset int64 // set if Text is an offset
	at     time.Time
}

// The two positions that have names.
var (
	Earliest = Position{Text: "earliest"}
	Latest   = Position{Text: "latest"}
)

// ParsePosition reads a from field or parameter. Nil gives the fallback.
func ParsePosition(from *string, fallback Position) (Position, error) {
	if from == nil {
		return fallback, nil
	}
	text := strings.TrimSpace(*from)
	for _, named := range []Position{Earliest, Latest} {
		if strings.EqualFold(text, named.Text) {
			return named, nil
		}
	}
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil && offset >= 1 {
		return Position{Text: text, Offset: offset}, nil
	}
	if api.LooksLikeTime(text) {
		at, err := api.ParseTime("from", text)
		return Position{Text: at.UTC().Format(time.RFC3339Nano), at: at}, err
	}
	return Position{}, api.Invalidf("from", `is %.40q: give "earliest", "latest", an offset from 1, `+
		`or a time such as "2027-01-02T09:30:00Z"`, text)
}

// Locate returns the offset of a position, or the nearer end of the log.
func (l *Log) Locate(from store.Reader, position Position) (int64, error) {
	switch {
	case position == Earliest:
		return l.First, nil
	case position == Latest:
		return l.Next, nil
	case position.Offset != 0:
		return min(max(position.Offset, l.First), l.Next), nil
	}
	return l.search(from, func(e *Entry) bool { return position.includes(*e) })
}

// Lost reports that retention has removed messages from an offset or a time on.
func (l *Log) Lost(position Position) bool {
	if position.Offset != 0 {
		return position.Offset < l.First
	}
	return !position.at.IsZero() && l.removedUpTo != 0 && position.includes(Entry{JoinedAt: l.removedUpTo})
}

// includes reports whether an entry is at the position or after it.
func (p Position) includes(entry Entry) bool {
	return p != Latest && entry.Offset >= p.Offset && !time.Unix(0, entry.JoinedAt).Before(p.at)
}

// search returns the first offset that meets a condition which all later ones meet too, or Next.
func (l *Log) search(from store.Reader, reached func(*Entry) bool) (int64, error) {
	var failure error
	earlier := sort.Search(int(l.Next-l.First), func(i int) bool {
		entry, err := l.entryAt(from, l.First+int64(i))
		if err != nil {
			failure = err
			return true
		}
		return reached(&entry)
	})
	return l.First + int64(earlier), failure
}
