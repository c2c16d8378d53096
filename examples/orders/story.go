package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// patience bounds the story, which takes a few seconds.
const patience = time.Minute

type storyCommand struct{}

type story struct {
	*settings
	run       string // sets this run's names apart
	client    *client.Client
	orders    *orderService
	inventory *inventoryService
}

func (storyCommand) Run(ctx context.Context, s *settings) (err error) {
	t := story{settings: s, run: strings.ToLower(rand.Text()[:5])}
	s.name = "story-" + t.run
	if s.Data == "" {
		if s.Data, err = os.MkdirTemp("", "orders"); err != nil {
			return err
		}
		defer os.RemoveAll(s.Data)
	} else if err := os.MkdirAll(s.Data, 0o700); err != nil {
		return err
	}
	var stopGateway func()
	if t.client, stopGateway, err = s.connect(ctx); err != nil {
		return err
	}
	defer stopGateway()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if t.orders, err = openOrders(ctx, s, t.client, false); err != nil {
		return err
	}
	defer t.orders.close()
	if t.inventory, err = openInventory(ctx, s, t.client); err != nil {
		return err
	}
	defer t.inventory.close()
	listener, err := net.Listen("tcp", cmp.Or(s.Listen, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	defer listener.Close()
	routes := http.NewServeMux()
	if err := t.orders.mount(ctx, routes, s, listener, api.ProducerSettings{CheckAfter: new("2s")}); err != nil {
		return err
	}
	go func() { _ = serveHTTP(ctx, listener, routes) }() // without it, the crash is not healed in time

	fmt.Printf("The gateway is at %s. Orders and stock each have a database of their own.\n", s.URL[0])
	for _, chapter := range []func(context.Context) error{t.commit, t.rollback, t.producerCrash, t.duplicate, t.compare, t.tidy} {
		if err := chapter(ctx); err != nil {
			return err
		}
	}
	return nil
}

func say(format string, args ...any) { fmt.Printf("   "+format+"\n", args...) }

func (t *story) order(number int, sku string, qty int) order {
	return order{ID: fmt.Sprintf("order-%s-%d", t.run, number), SKU: sku, Qty: qty}
}

func (t *story) commit(ctx context.Context) error {
	fmt.Println("\n1. A commit")
	if err := t.place(ctx, t.order(1, "A1", 2)); err != nil {
		return err
	}
	return t.consumeOne(ctx)
}

func (t *story) rollback(ctx context.Context) error {
	fmt.Println("\n2. A rollback")
	order := t.order(2, "B2", 50)
	if _, err := t.orders.place(ctx, order); !errors.Is(err, errDeclined) {
		return cmp.Or(err, errors.New("an order over the credit limit was placed"))
	}
	say("orders:    %s, %d x %s: %v", order.ID, order.Qty, order.SKU, errDeclined)
	_, err := t.show(ctx, order)
	return err
}

func (t *story) producerCrash(ctx context.Context) error {
	fmt.Println("\n3. A producer crash, healed by check-back")
	order := t.order(3, "B2", 3)
	if err := t.crash(ctx, order.ID, order.SKU, fmt.Sprint(order.Qty)); err != nil {
		return err
	}
	say("orders:    a second process wrote %s, %d x %s, and died before it could tell the gateway", order.ID, order.Qty, order.SKU)
	tx, err := t.show(ctx, order)
	for err == nil && tx.State == api.StatePending {
		time.Sleep(50 * time.Millisecond)
		if tx, err = t.client.Transaction(ctx, tx.TxID); err == nil && tx.Checks > 1 && tx.State == api.StatePending {
			err = fmt.Errorf("the gateway's checks bring no answer, so see ORDERS_CHECK_URL: %s", tx.History[len(tx.History)-1].Error)
		}
	}
	if err != nil {
		return err
	}
	if _, err := t.show(ctx, order); err != nil {
		return err
	}
	return t.consumeOne(ctx)
}

func (t *story) duplicate(ctx context.Context) error {
	fmt.Println("\n4. A duplicate, ignored")
	if err := t.place(ctx, t.order(4, "C3", 1)); err != nil {
		return err
	}
	if err := t.crash(ctx); err != nil {
		return err
	}
	say("inventory: a second process reserved the stock, and died before its ack")
	return t.consumeOne(ctx)
}

func (t *story) compare(ctx context.Context) error {
	ordered, badOrders := t.orders.ordered(ctx)
	reserved, badStock := t.inventory.reserved(ctx)
	if err := errors.Join(badOrders, badStock); err != nil {
		return err
	}
	fmt.Println("\nSKU  ordered  reserved")
	for _, sku := range catalogue {
		fmt.Printf("%-3s  %7d  %8d\n", sku, ordered[sku], reserved[sku])
	}
	if !maps.Equal(ordered, reserved) {
		return errors.New("orders and stock differ: was one of the databases used without the other?")
	}
	fmt.Println("Orders and stock agree.")
	return nil
}

func (t *story) tidy(ctx context.Context) error {
	return errors.Join(t.client.Do(ctx, http.MethodDelete, "/topics/"+t.name, nil, nil), t.client.Do(ctx, http.MethodDelete, "/producers/"+t.name, nil, nil))
}

func (t *story) place(ctx context.Context, order order) error {
	if _, err := t.orders.place(ctx, order); err != nil {
		return err
	}
	say("orders:    %s, %d x %s: placed", order.ID, order.Qty, order.SKU)
	_, err := t.show(ctx, order)
	return err
}

// show finds an order's transaction by its business key.
func (t *story) show(ctx context.Context, order order) (api.Transaction, error) {
	for tx, err := range t.client.Transactions(ctx, client.Filter{Topic: t.name, Key: order.ID}) {
		if tx.DecidedBy != "" {
			say("gateway:   %s is %s, decided by the %s", tx.TxID, tx.State, tx.DecidedBy)
		} else if err == nil {
			say("gateway:   %s is %s, and no consumer sees it", tx.TxID, tx.State)
		}
		return tx, err
	}
	return api.Transaction{}, fmt.Errorf("the gateway has no transaction for %s", order.ID)
}

// consumeOne runs the inventory service for one message.
func (t *story) consumeOne(ctx context.Context) error {
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	var failure error
	sub := t.inventory.subscription
	sub.Concurrency = 1
	err := t.client.Consume(consuming, sub, func(ctx context.Context, message api.Delivery) error {
		defer stop()
		var first bool
		if first, failure = t.inventory.fence.Once(ctx, sub.Group, message, reserve); first {
			say("inventory: %s, attempt %d: stock reserved", message.Key, message.Attempt)
		} else if failure == nil {
			say("inventory: %s, attempt %d: done before, so ignored", message.Key, message.Attempt)
		}
		return failure
	})
	return errors.Join(err, failure, ctx.Err())
}
