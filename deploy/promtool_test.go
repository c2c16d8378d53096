//go:build integration

package deploy

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/e2e/harness/testtools"
)

func TestRulesFireWhenTheyShould(t *testing.T) {
	promtool := testtools.Path(t, testtools.Promtool)
	testtools.Run(t, ".", nil, promtool, "check", "config", "prometheus.yml")
	testtools.Run(t, ".", nil, promtool, "test", "rules", "alerts_test.yml")
}

func TestMetricsFollowPrometheusConventions(t *testing.T) {
	lint := exec.CommandContext(t.Context(), testtools.Path(t, testtools.Promtool), "check", "metrics")
	lint.Stdin = strings.NewReader(scrape(t))
	complaints, err := lint.CombinedOutput()
	assert.NoError(t, err, "%s", complaints)
}
