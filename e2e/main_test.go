// Package e2e tests the gateway as its users meet it: the real binary, over
// HTTP and WebSocket, with every answer held to the specs in api.
package e2e

import (
	"flag"
	"testing"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// Most tests consume the topic "orders" as the group "stock".
const (
	ordersPath = "/topics/orders"
	stockPath  = ordersPath + "/groups/stock"
	stockQuery = "topic=orders&group=stock"
)

func TestMain(m *testing.M) {
	// Tests mostly wait for the gateway's timers, so more can run than there are cores. -parallel still wins.
	_ = flag.Set("test.parallel", "6")
	gatewaytest.Main(m)
}
