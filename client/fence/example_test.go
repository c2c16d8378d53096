package fence_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http/httptest"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/examples/exampletest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	url, stopGateway := exampletest.Gateway()
	defer stopGateway()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	db.SetMaxOpenConns(1)
	must(db.Exec("CREATE TABLE orders (id text); CREATE TABLE shipments (id text)"))
	c := must(client.New(client.Config{URLs: []string{url}, Producer: "shop"}))
	f := must(fence.Open(ctx, db, fence.SQLite, c, fence.Options{}))
	defer f.Close()

	// The fence answers the gateway's checks.
	endpoint := httptest.NewUnstartedServer(nil)
	producer := must(c.PutProducer(ctx, "shop", api.ProducerSettings{CheckURL: "http://" + endpoint.Listener.Addr().String()}))
	endpoint.Config.Handler = must(f.CheckHandler(producer.Secret))
	endpoint.Start()
	defer endpoint.Close()

	// The row and the message both exist, or neither does.
	must(f.Send(ctx, api.Half{Topic: "orders", Key: "order-8812", Body: []byte(`{}`)}, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES ('order-8812')")
		return err
	}))

	// The shipment is made once, however often the message comes.
	err := f.Consume(ctx, client.Subscription{Topic: "orders", Group: "shipping"}, func(ctx context.Context, tx *sql.Tx, message api.Delivery) error {
		defer stop()
		fmt.Println("shipping", message.Key)
		_, err := tx.ExecContext(ctx, "INSERT INTO shipments VALUES (?)", message.Key)
		return err
	})
	fmt.Println(err)
	// Output:
	// shipping order-8812
	// <nil>
}
