package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

// creditLimit is the most items that one order may have.
const creditLimit = 10

var (
	catalogue = []string{"A1", "B2", "C3"}

	errInvalid  = fmt.Errorf("an order needs an id of up to 100 bytes, a sku among %v and a positive qty", catalogue)
	errDeclined = fmt.Errorf("payment declined: the credit limit is %d items", creditLimit)
	errExists   = errors.New("an order with this id exists")
)

// order is a row, and also the body of its message.
type order struct {
	ID  string `json:"id"`
	SKU string `json:"sku"`
	Qty int    `json:"qty"`
}

// orderService is the producer.
type orderService struct {
	database
	client *client.Client
	topic  string
}

func openOrders(ctx context.Context, s *settings, c *client.Client, outage bool) (*orderService, error) {
	d, err := openDatabase(ctx, s.OrdersDatabase, filepath.Join(s.Data, "orders.db"), c, fence.Options{Outage: outage},
		"CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, sku text NOT NULL, qty integer NOT NULL)",
		"CREATE TABLE IF NOT EXISTS check_secrets (producer text PRIMARY KEY, secret text NOT NULL)")
	return &orderService{d, c, s.name}, err
}

// place writes the order and sends its message, or does neither.
func (o *orderService) place(ctx context.Context, order order) (fence.Sent, error) {
	if order.ID == "" || len(order.ID) > 100 || order.Qty < 1 || !slices.Contains(catalogue, order.SKU) {
		return fence.Sent{}, errInvalid
	}
	body, err := json.Marshal(order)
	if err != nil {
		return fence.Sent{}, err
	}
	return o.fence.Send(ctx, api.Half{Topic: o.topic, Key: order.ID, Body: body}, func(ctx context.Context, tx *sql.Tx) error {
		if order.Qty > creditLimit {
			return errDeclined
		}
		err := tx.QueryRowContext(ctx, "INSERT INTO orders VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id", order.ID, order.SKU, order.Qty).Scan(&order.ID)
		if errors.Is(err, sql.ErrNoRows) {
			return errExists
		}
		return err
	})
}

func (o *orderService) ordered(ctx context.Context) (map[string]int, error) {
	return o.bySKU(ctx, "SELECT sku, sum(qty) FROM orders GROUP BY sku")
}

// register tells the gateway where to check, and returns the handler to serve there.
// It keeps the secret, so that only the first start has to wait for the gateway.
func (o *orderService) register(ctx context.Context, producer api.ProducerSettings) (http.Handler, error) {
	name := o.client.Producer()
	err := o.db.QueryRowContext(ctx, "SELECT secret FROM check_secrets WHERE producer = $1", name).Scan(&producer.Secret)
	if err == nil {
		go o.registerAgain(ctx, producer)
		return o.fence.CheckHandler(producer.Secret)
	} else if !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	registered, err := o.client.PutProducer(ctx, name, producer)
	if err != nil {
		return nil, fmt.Errorf("register the producer: %w", err)
	}
	if _, err := o.db.ExecContext(ctx, "INSERT INTO check_secrets VALUES ($1, $2) ON CONFLICT DO NOTHING", name, registered.Secret); err != nil {
		return nil, err
	}
	return o.fence.CheckHandler(registered.Secret)
}

// registerAgain passes on a check URL that may have changed.
func (o *orderService) registerAgain(ctx context.Context, producer api.ProducerSettings) {
	for {
		_, err := o.client.PutProducer(ctx, o.client.Producer(), producer)
		if err == nil || ctx.Err() != nil {
			return
		}
		slog.Warn("cannot register the producer yet", "error", err)
		time.Sleep(5 * time.Second)
	}
}
