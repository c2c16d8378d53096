// Package record is the stored format: its number, its keys and the encoding of its values.
package record

import "encoding/binary"

// Format numbers everything that this package describes. Changing a key or a
// value's fields needs a new number and a migration.
const Format = 2

// The first byte of a key names the kind of record. Numbers in a key are
// big-endian, and ^n sorts newest first, so that nothing scans in reverse.
const (
	FormatKey = "F" // the format number
	EpochKey  = "E" // names this history of the store
	LastIDKey = "N" // the latest id of a topic, group, generation or dead-letter list
	NextTxKey = "S" // the next transaction sequence number
	TicketKey = "K" // the random key that helps to sign tickets

	MaxBytesKey    = "Q" // the namespace's limit on StoredBytesKey
	StoredBytesKey = "U" // the size of all the messages that the namespace keeps
	DeletingKey    = "}" // the namespace is being deleted; it sorts last, and so is deleted last

	RestoredKey  = "B" // when the backup was taken, and when it was restored
	RetentionKey = "T" // the retention that was last in force, and how far the ones before it had reached
	Fence        = "f" // producer: where its fence runs, and the epoch that it has reconciled

	Token = "k" // id: the hash of its secret, and its rights

	Producer = "p" // name: settings
	Tx       = "t" // ^sequence: the transaction, without its bodies
	Body     = "b" // sequence, index: one message as JSON
	Event    = "h" // sequence, slot: one line of history
	Index    = "x" // facet, value, ^sequence: a bitmap of the transactions that match
	Delayed  = "w" // due, stamp: what Scheduled was in format 1; only the migration reads it
	Expiry   = "e" // decided at, sequence: a transaction with no message in any log

	Scheduled       = "ys" // due, stamp: a committed message that waits for its time
	HeldChains      = "yc" // sequence: the first and last of the messages held behind it, for each ordering key
	HeldLink        = "yl" // sequence, index: the held message that comes after this one
	HeldCountKey    = "yH" // how many messages are held
	DelayedCountKey = "yD" // how many are scheduled

	LookupEndKey = "I" // the first sequence number that no run of the index of ids and keys covers
	LookupRun    = "r" // id: the range of a run
	LookupPage   = "R" // run, kind and page: hashes of ids or keys, or a filter of ids

	Topic       = "o"  // topic: settings and the ends of its log
	Log         = "l"  // topic, offset: an entry that points at a body
	PinnedEntry = "s"  // topic, offset: an entry that outlived retention as a dead letter
	Group       = "g"  // group: settings
	Push        = "qu" // group: the URL that it is pushed to, and how
	Progress    = "c"  // group: cursor and counts
	Unsettled   = "u"  // generation, ^offset: a bitmap of the messages read and not settled
	Attempts    = "a"  // generation, offset: attempts spent
	Dead        = "d"  // list, offset: a dead letter
	Garbage     = "j"  // prefix: keys that wait to be deleted

	Pass    = "qp" // topic, end offset, id: a stretch of the log that a group crossed, and with which tags
	Discard = "qd" // topic, offset + 1, group: a dead letter that was taken away, and not acked since
	Claimed = "qc" // topic, ^offset: a bitmap of the settled messages among those that joined with no group

	Overflow = "qw" // generation, ordering key, number: offsets that wait behind their key, and are not in memory
	Rejected = "qf" // topic, end offset, generation: a bitmap of the messages that a group's filter passed over
)

// Key appends numbers to a prefix.
func Key(prefix string, numbers ...uint64) string {
	key := append(make([]byte, 0, 64), prefix...)
	for _, number := range numbers {
		key = binary.BigEndian.AppendUint64(key, number)
	}
	return string(key)
}

// LastNumber is the number that ends a key.
func LastNumber(key string) uint64 {
	return binary.BigEndian.Uint64([]byte(key[len(key)-8:]))
}
