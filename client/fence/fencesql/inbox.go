package fencesql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// Group is a consumer group, which has its own rows in the inbox.
type Group struct{ Topic, Name string }

// Handled is an inbox row: a message whose work a group has done.
type Handled struct {
	Group
	MessageID string
	At        time.Time
}

const sameMessage = "topic = ? AND consumer_group = ? AND message_id = ?"

func (h Handled) args() []any { return []any{h.At.UnixMicro(), h.Topic, h.Name, h.MessageID} }

func (d Dialect) inboxSchema(prefix string) []string {
	// Names compare bytewise: under a collation that ignores case, two could share a row.
	name := map[Dialect]string{Postgres: `text COLLATE "C"`, MySQL: "varbinary(160)", SQLite: "text"}[d]
	table := fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s_inbox (
  topic %s NOT NULL,
  consumer_group %[2]s NOT NULL,
  message_id %[2]s NOT NULL,
  handled_at bigint NOT NULL,
  PRIMARY KEY (topic, consumer_group, message_id)`, prefix, name)
	const byAge = " (topic, consumer_group, handled_at)"
	index := fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s_inbox_handled ON %[1]s_inbox", prefix) + byAge
	switch d {
	case MySQL:
		return []string{table + ",\n  INDEX handled" + byAge + "\n) ENGINE=InnoDB"}
	case SQLite:
		return []string{table + "\n) WITHOUT ROWID", index}
	}
	return []string{table + "\n)", index}
}

// PrepareInbox creates the inbox table. If the login may not, the error has the SQL to run.
func (t *Tables) PrepareInbox(ctx context.Context) error {
	_, err := t.ensure(ctx, t.prefix+"_inbox", t.dialect.inboxSchema(t.prefix))
	return err
}

// Record inserts an inbox row in the transaction that does the message's work, and
// reports whether it is new. It waits for an open transaction that has the same message.
func (t *Tables) Record(ctx context.Context, tx *sql.Tx, row Handled) (first bool, err error) {
	insert := t.dialect.insertIfAbsent("{inbox} (handled_at, topic, consumer_group, message_id) VALUES (?, ?, ?, ?)") + "{durably}"
	result, err := tx.ExecContext(ctx, t.sql(insert), row.args()...)
	if err != nil {
		return false, err
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted == 1 {
		return err == nil, err
	}
	// A gateway backup from just before now still owes the message, so the row's age starts again.
	return false, t.exec(ctx, tx, "UPDATE {inbox} SET handled_at = ? WHERE "+sameMessage+"{durably}", row.args()...)
}

// CheckRecorded fails if the transaction that recorded the row has ended. Call it just before the commit.
func (t *Tables) CheckRecorded(ctx context.Context, tx *sql.Tx, row Handled) error {
	return t.checkOpen(ctx, tx, "SELECT 1 FROM {inbox} WHERE handled_at = ? AND "+sameMessage, row.args()...)
}

// Groups lists the groups that have rows in the inbox.
func (t *Tables) Groups(ctx context.Context) ([]Group, error) {
	return read(ctx, t, func(g *Group) []any { return []any{&g.Topic, &g.Name} }, "SELECT DISTINCT topic, consumer_group FROM {inbox}")
}

// DeleteHandled removes a group's rows that are older than the cutoff, a page at a time.
func (t *Tables) DeleteHandled(ctx context.Context, group Group, cutoff time.Time) (deleted int, err error) {
	for {
		ids, err := read(ctx, t, oneColumn[string], "SELECT message_id FROM {inbox} WHERE topic = ? AND consumer_group = ? AND handled_at < ? LIMIT ?",
			group.Topic, group.Name, cutoff.UnixMicro(), PageRows)
		if err != nil || len(ids) == 0 {
			return deleted, err
		}
		if err := t.write(ctx, func(tx *sql.Tx) error { return t.deleteEach(ctx, tx, group, ids, cutoff) }); err != nil {
			return deleted, err
		}
		deleted += len(ids)
	}
}

// deleteEach deletes the rows that are still older than the cutoff.
func (t *Tables) deleteEach(ctx context.Context, tx *sql.Tx, group Group, ids []string, cutoff time.Time) error {
	// Given a list, InnoDB may scan all of the group's rows, and wait for those of open transactions.
	size := len(ids)
	if t.dialect == MySQL {
		size = 1
	}
	for some := range slices.Chunk(ids, size) {
		in, args := t.among(some, cutoff.UnixMicro(), group.Topic, group.Name)
		if err := t.exec(ctx, tx, "DELETE FROM {inbox} WHERE handled_at < ? AND topic = ? AND consumer_group = ? AND message_id"+in, args...); err != nil {
			return err
		}
	}
	return nil
}
