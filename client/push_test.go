package client_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestAPushHandlersResultSettlesTheMessage(t *testing.T) {
	g, c := start(t)
	server := httptest.NewUnstartedServer(nil)
	defer server.Close()
	group, err := c.PutGroup(t.Context(), "orders", "inventory", api.GroupSettings{
		RetryDelays: []string{"1ms"}, MaxAttempts: new(2), Push: &api.PushSettings{URL: "http://" + server.Listener.Addr().String()},
	})
	require.NoError(t, err)
	server.Config.Handler, err = client.PushHandler(group.Push.Secret, func(_ context.Context, message api.Delivery) error {
		switch {
		case message.Offset == 2:
			panic("boom")
		case message.Offset == 3:
			return client.DeadLetter(errors.New("no such sku"))
		case message.Offset == 4:
			return client.RetryAfter(time.Hour, nil)
		case message.Offset == 5:
			return client.Snooze(time.Hour)
		case message.Attempt == 1:
			return errors.New("flaky")
		}
		return nil
	})
	require.NoError(t, err)
	server.Start()
	publish(t, c, "flaky", "panics", "hopeless", "later", "snoozed")

	gatewaytest.Await(g, groupPath, func(group api.Group) bool { return group.Dead == 2 && group.Lag == 2 && group.Retrying == 2 })
	letters := gatewaytest.List[api.DeadLetter](g, groupPath+"/dead")
	assert.Equal(t, []any{2, "status 500; the body begins: panic: boom", 1, "status 500; the body begins: no such sku"},
		[]any{letters[0].Attempts, letters[0].Reason, letters[1].Attempts, letters[1].Reason})
	for i, message := range g.Browse("orders")[3:] {
		standing := g.Tx(message.TxID).Messages[0].Groups[0]
		assert.WithinDuration(t, time.Now().Add(time.Hour), standing.RetryAt, time.Minute)
		assert.Equal(t, 1-i, standing.Attempts, "the snooze alone spends none")
	}

	unsigned := httptest.NewRecorder()
	server.Config.Handler.ServeHTTP(unsigned, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(`{"id":"a:0"}`)))
	assert.Equal(t, http.StatusUnauthorized, unsigned.Code)

	err = c.Consume(gatewaytest.Patiently(t), inventory, func(context.Context, api.Delivery) error { return nil })
	assert.Equal(t, api.CodePushGroup, client.Code(err))
}
