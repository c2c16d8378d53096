package fence

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// A Handler does a message's work in tx, which it must not commit or roll back.
// Its error rolls back, and means what a [client.Handler]'s does.
type Handler func(ctx context.Context, tx *sql.Tx, message api.Delivery) error

// Consume is [client.Client.Consume] with a handler whose work in the database
// happens once for each message, however often that is delivered.
func (f *Fence) Consume(ctx context.Context, sub client.Subscription, handle Handler) error {
	return f.client.Consume(ctx, sub, func(ctx context.Context, message api.Delivery) error {
		_, err := f.Once(ctx, sub.Group, message, handle)
		return err
	})
}

// Once records the message in the transaction that does its work, and passes over
// one that the group has recorded already. It reports whether this call did the work.
func (f *Fence) Once(ctx context.Context, group string, message api.Delivery, handle Handler) (first bool, err error) {
	// MySQL would cut a longer value short, and so take two messages for one.
	err = cmp.Or(api.CheckName("group", group), api.CheckName("topic", message.Topic), api.CheckSize("id", len(message.ID), 160))
	if err == nil && message.ID == "" {
		err = api.Invalidf("id", "is empty: pass the message as it was delivered")
	}
	if err != nil {
		return false, err
	}
	row := []any{time.Now().UnixMicro(), message.Topic, group, message.ID}
	err = f.transact(ctx, f.options.TxOptions, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, f.sql(f.dialect.insertIfAbsent("{prefix}_inbox (handled_at, topic, consumer_group, message_id) VALUES (?, ?, ?, ?)")), row...)
		if err != nil {
			return fmt.Errorf("record the message: %w", err)
		}
		inserted, err := result.RowsAffected()
		if first = inserted == 1; err != nil {
			return err
		} else if first {
			return handle(ctx, tx, message)
		}
		// A backup from just before now still owes the message, so the row's age starts again.
		_, err = tx.ExecContext(ctx, f.sql("UPDATE {prefix}_inbox SET handled_at = ? WHERE topic = ? AND consumer_group = ? AND message_id = ?"), row...)
		return err
	})
	return first && err == nil, err
}
