package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// Health asks once whether the gateway is ready.
type Health struct{ Remote }

func (h *Health) Run(ctx context.Context) error {
	return h.with(-1, func(gateway *client.Client) error {
		health, err := ready(ctx, gateway)
		if err == nil {
			_, err = fmt.Println(safe(health.Status))
		}
		return err
	})
}

func ready(ctx context.Context, gateway *client.Client) (health api.Health, err error) {
	err = gateway.Do(ctx, http.MethodGet, "/readyz", nil, &health)
	return health, err
}
