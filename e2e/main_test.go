// Package e2e tests the gateway as its users meet it: the real binary, over
// HTTP and WebSocket, with every answer held to the specs in api.
package e2e

import (
	"testing"

	"github.com/halfway/halfway/internal/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }
