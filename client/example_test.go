package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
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
	c := must(client.New(client.Config{URLs: []string{url}}))
	defer c.Close()

	for _, qty := range []int{500, 2} {
		half := api.Half{Topic: "orders", Key: "order-8812", Body: fmt.Appendf(nil, `{"qty": %d}`, qty)}
		sent, err := c.Send(ctx, half, func(ctx context.Context, txID string) error {
			if qty > 10 {
				return client.Abort(errors.New("payment declined"))
			}
			return nil // the local transaction has committed
		})
		fmt.Println(sent.State, err)
	}

	err := c.Consume(ctx, client.Subscription{Topic: "orders", Group: "inventory"}, func(_ context.Context, message api.Delivery) error {
		fmt.Printf("%s %s\n", message.Key, message.Body)
		stop()
		return nil
	})
	fmt.Println(err)
	// Output:
	// rolled_back payment declined
	// committed <nil>
	// order-8812 {"qty": 2}
	// <nil>
}

// The producer goes silent after its half, the gateway asks, and a tail sees the message.
func ExampleCheckHandler() {
	url, stopGateway := exampletest.Gateway()
	defer stopGateway()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c := must(client.New(client.Config{URLs: []string{url}, Producer: "shop"}))
	defer c.Close()

	endpoint := httptest.NewUnstartedServer(nil)
	producer := must(c.PutProducer(ctx, "shop", api.ProducerSettings{CheckURL: "http://" + endpoint.Listener.Addr().String(), CheckAfter: new("10ms")}))
	endpoint.Config.Handler = must(client.CheckHandler(producer.Secret, func(_ context.Context, check api.CheckRequest) (api.Decision, error) {
		fmt.Println("asked about", check.Messages[0].Key)
		return api.DecisionCommit, nil // a real one asks its database: see package fence
	}))
	endpoint.Start()
	defer endpoint.Close()

	must(c.Half(ctx, api.Half{Topic: "orders", Key: "order-8812", Body: []byte(`{}`)}))
	err := c.Tail(ctx, client.TailOptions{Topic: "orders", From: "earliest"}, func(_ context.Context, entry client.Entry) error {
		fmt.Println("offset", entry.Offset, "is", entry.Key)
		stop()
		return nil
	})
	fmt.Println(err)
	// Output:
	// asked about order-8812
	// offset 1 is order-8812
	// <nil>
}
