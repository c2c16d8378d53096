package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// oldestBackup is the age of the oldest gateway backup that this shop would restore.
const oldestBackup = 30 * 24 * time.Hour

type serveCommand struct {
	Role   string        `env:"ORDERS_ROLE" default:"both" enum:"both,orders,inventory" help:"Which service to run: both, orders or inventory."`
	Outage bool          `env:"ORDERS_OUTAGE" default:"true" negatable:"" help:"Take orders while the gateway is down."`
	Every  time.Duration `env:"ORDERS_EVERY" help:"Place a random order this often, to have something to watch."`
}

func (command *serveCommand) Run(ctx context.Context, s *settings) error {
	s.name, s.Data = "orders", cmp.Or(s.Data, "orders-data")
	if err := os.MkdirAll(s.Data, 0o700); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cmp.Or(s.Listen, "127.0.0.1:9000"))
	if err != nil {
		return err
	}
	defer listener.Close()
	c, stopGateway, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer stopGateway()

	all, ctx := errgroup.WithContext(ctx)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	if command.Role != "inventory" {
		orders, err := openOrders(ctx, s, c, command.Outage)
		if err != nil {
			return err
		}
		defer orders.close()
		if err := orders.mount(ctx, routes, s, listener, api.ProducerSettings{}); err != nil {
			return err
		}
		all.Go(func() error { return every(ctx, command.Every, orders.placeAtRandom) })
		all.Go(func() error { return every(ctx, time.Hour, orders.purge) })
	}
	if command.Role != "orders" {
		inventory, err := openInventory(ctx, s, c)
		if err != nil {
			return err
		}
		defer inventory.close()
		routes.Handle("GET /stock", totals(inventory.reserved))
		all.Go(func() error { return inventory.fence.Consume(ctx, inventory.subscription, reserve) })
		all.Go(func() error { return every(ctx, time.Hour, inventory.purge) })
	}
	slog.Info("serving", "role", command.Role, "url", "http://"+listener.Addr().String(), "gateway", s.URL)
	all.Go(func() error { return serveHTTP(ctx, listener, routes) })
	return all.Wait()
}

func serveHTTP(ctx context.Context, listener net.Listener, routes http.Handler) error {
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 8*time.Second)
		defer cancel()
		return server.Shutdown(patience)
	}
}

// mount registers the producer, and adds the order service's routes.
func (o *orderService) mount(ctx context.Context, routes *http.ServeMux, s *settings, listener net.Listener, producer api.ProducerSettings) error {
	if s.CheckURL == "" && listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return errors.New("this listens on every address, so set ORDERS_CHECK_URL to where the gateway reaches it, such as http://orders:9000/check")
	}
	producer.CheckURL = cmp.Or(s.CheckURL, "http://"+listener.Addr().String()+"/check")
	check, err := o.register(ctx, producer)
	if err != nil {
		return err
	}
	routes.Handle("/check", check)
	routes.HandleFunc("POST /orders", o.post)
	routes.Handle("GET /orders", totals(o.ordered))
	return nil
}

func (o *orderService) post(w http.ResponseWriter, r *http.Request) {
	var order order
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&order); err != nil {
		http.Error(w, `send an order such as {"id":"order-1","sku":"A1","qty":2}: `+err.Error(), http.StatusBadRequest)
		return
	}
	sent, err := o.place(r.Context(), order)
	switch {
	case err == nil || errors.Is(err, client.ErrUnconfirmed):
		sendJSON(w, http.StatusCreated, map[string]any{"txId": sent.TxID, "confirmed": sent.Confirmed})
	case errors.Is(err, errInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, errDeclined):
		http.Error(w, err.Error(), http.StatusPaymentRequired)
	case errors.Is(err, errExists):
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		slog.Error("cannot place an order", "id", order.ID, "error", err)
		http.Error(w, "try again with the same id", http.StatusServiceUnavailable)
	}
}

func totals(read func(context.Context) (map[string]int, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		counts, err := read(r.Context())
		if err != nil {
			slog.Error("cannot read the totals", "error", err)
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
			return
		}
		sendJSON(w, http.StatusOK, counts)
	}
}

func sendJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the caller has gone
}

// every runs a chore until the context ends. A period of zero means never.
func every(ctx context.Context, period time.Duration, chore func(context.Context)) error {
	for ticks := time.Tick(period); ; {
		select {
		case <-ticks:
			chore(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

func (o *orderService) placeAtRandom(ctx context.Context) {
	order := order{ID: fmt.Sprint("order-", time.Now().UnixMilli()), SKU: catalogue[rand.N(len(catalogue))], Qty: 1 + rand.N(creditLimit+2)}
	if sent, err := o.place(ctx, order); err != nil {
		slog.Info("order refused", "id", order.ID, "reason", err)
	} else {
		slog.Info("order placed", "id", order.ID, "sku", order.SKU, "qty", order.Qty, "confirmed", sent.Confirmed)
	}
}

func (d database) purge(ctx context.Context) {
	if _, err := d.fence.Purge(ctx, oldestBackup); err != nil {
		slog.Warn("cannot purge", "error", err)
	}
}
