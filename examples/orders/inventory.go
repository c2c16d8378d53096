package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

// inventoryService is the consumer.
type inventoryService struct {
	database
	subscription client.Subscription
}

func openInventory(ctx context.Context, s *settings, c *client.Client) (*inventoryService, error) {
	// A prefix of its own lets it share a PostgreSQL database with the orders.
	d, err := openDatabase(ctx, s.InventoryDatabase, filepath.Join(s.Data, "inventory.db"), c, fence.Options{TablePrefix: "inventory"},
		"CREATE TABLE IF NOT EXISTS stock (sku text PRIMARY KEY, reserved bigint NOT NULL)")
	return &inventoryService{d, client.Subscription{Topic: s.name, Group: "inventory"}}, err
}

// reserve would count an order twice if it ran twice. The fence sees that it does not.
func reserve(ctx context.Context, tx *sql.Tx, message api.Delivery) error {
	var order order
	if err := json.Unmarshal(message.Body, &order); err != nil || order.SKU == "" || order.Qty < 1 {
		return client.DeadLetter(errors.Join(errors.New("the body is not an order"), err))
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO stock VALUES ($1, $2) ON CONFLICT (sku) DO UPDATE SET reserved = stock.reserved + $2", order.SKU, order.Qty)
	if err != nil {
		return fmt.Errorf("reserve stock for order %q: %w", order.ID, err)
	}
	return nil
}

func (i *inventoryService) reserved(ctx context.Context) (map[string]int, error) {
	return i.bySKU(ctx, "SELECT sku, reserved FROM stock")
}
