package fence

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencesql"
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
	row := fencesql.Handled{Group: fencesql.Group{Topic: message.Topic, Name: group}, MessageID: message.ID, At: time.Now()}
	err = f.tables.Transact(ctx, f.options.TxOptions, func(tx *sql.Tx) (err error) {
		if first, err = f.tables.Record(ctx, tx, row); err != nil {
			return fmt.Errorf("record the message: %w", err)
		} else if !first {
			return nil
		}
		if err := handle(ctx, tx, message); err != nil {
			return err
		}
		return f.tables.CheckRecorded(ctx, tx, row)
	})
	return first && err == nil, err
}
