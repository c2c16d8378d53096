package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

const crashed = 3 // an exit code

// crash runs a crashCommand in a process of its own.
func (s *settings) crash(ctx context.Context, order ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	process := exec.CommandContext(ctx, self, append([]string{"crash", s.name}, order...)...)
	process.Env = append(os.Environ(), "HALFWAY_URL="+strings.Join(s.URL, ","), "HALFWAY_TOKEN="+s.Token, "ORDERS_DATA="+s.Data,
		"ORDERS_DATABASE="+s.OrdersDatabase, "INVENTORY_DATABASE="+s.InventoryDatabase)
	output, err := process.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == crashed {
		return nil
	}
	return errors.Join(fmt.Errorf("the second process did not crash as planned: %s", output), err)
}

// crashCommand dies just after a local commit: as the producer of the given order, or else as the consumer.
type crashCommand struct {
	Name string `arg:""`
	ID   string `arg:"" optional:""`
	SKU  string `arg:"" optional:""`
	Qty  int    `arg:"" optional:""`
}

func (command *crashCommand) Run(ctx context.Context, s *settings) error {
	s.name = command.Name
	config := s.clientConfig()
	config.HTTPClient = &http.Client{Transport: dieAtDecision{}}
	c, err := client.New(config)
	if err != nil {
		return err
	}
	if command.ID != "" {
		orders, err := openOrders(ctx, s, c, false)
		if err == nil {
			_, err = orders.place(ctx, order{command.ID, command.SKU, command.Qty})
		}
		return err
	}
	inventory, err := openInventory(ctx, s, c)
	if err != nil {
		return err
	}
	return c.Consume(ctx, inventory.subscription, func(ctx context.Context, message api.Delivery) error {
		_, err := inventory.fence.Once(ctx, inventory.subscription.Group, message, reserve)
		if err == nil {
			os.Exit(crashed)
		}
		return err
	})
}

type dieAtDecision struct{}

func (dieAtDecision) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut {
		os.Exit(crashed)
	}
	return http.DefaultTransport.RoundTrip(request)
}
