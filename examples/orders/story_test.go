package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const command = "github.com/halfway/halfway/examples/orders"

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func TestStoryRunsWithOnlyGo(t *testing.T) { tellStory(t) }

func tellStory(t *testing.T, env ...string) {
	story := exec.Command(gatewaytest.Build(t, command))
	story.Env = append(append(os.Environ(), "HALFWAY_URL=", "ORDERS_DATABASE=", "INVENTORY_DATABASE="), env...)
	output, err := story.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `(?s)1\. A commit.*stock reserved.*2\. A rollback.*rolled_back.*`+
		`3\. A producer crash.*committed, decided by the check.*stock reserved.*`+
		`4\. A duplicate.*attempt 2: done before.*A1 +2 +2\nB2 +3 +3\nC3 +1 +1\nOrders and stock agree`, string(output))
}
