// Command shop is a producer for tests to kill. It takes each row of the table
// orders through three steps, with a message for each, and exits when none is left.
//
//	shop DATABASE TOKEN GATEWAY...
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

const workers = 16

func main() {
	db, err := sql.Open("pgx", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxIdleConns(workers)
	gateway, err := client.New(client.Config{Token: os.Args[2], URLs: os.Args[3:], Producer: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	sender, err := fence.Open(context.Background(), db, fence.Postgres, gateway, fence.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			for {
				if err := advance(context.Background(), db, sender, worker); errors.Is(err, sql.ErrNoRows) {
					return
				} else if err != nil {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
	all.Wait()
}

// advance takes one step. The step is the row's version: of two attempts that read the same one, only one commits.
func advance(ctx context.Context, db *sql.DB, sender *fence.Fence, worker int) error {
	var id, step int
	err := db.QueryRowContext(ctx, "SELECT id, step FROM orders WHERE step < 3 AND id % $1 = $2 ORDER BY id LIMIT 1", workers, worker).Scan(&id, &step)
	if err != nil {
		return err
	}
	half := api.Half{Topic: "orders", OrderingKey: fmt.Sprint("order-", id), Body: fmt.Append(nil, step+1)}
	_, err = sender.Send(ctx, half, func(ctx context.Context, tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, "UPDATE orders SET step = step + 1 WHERE id = $1 AND step = $2", id, step)
		if err != nil {
			return err
		}
		if changed, _ := result.RowsAffected(); changed == 0 {
			return errors.New("an earlier attempt has taken this step")
		}
		return nil
	})
	return err
}
