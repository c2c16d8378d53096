// Package deploy tests the alert rules and their runbook.
package deploy

import (
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/internal/gatewaytest"
)

const runbook = "../docs/monitoring.md"

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// matches returns what the pattern's group captures in a file.
func matches(t *testing.T, file, pattern string) (found []string) {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, "%s in %s", pattern, file)
	return found
}

// scrape reads a gateway that has a group and has answered a problem, so that every metric has a series.
func scrape(t *testing.T) string {
	g := gatewaytest.Start(t)
	g.Do(http.MethodPut, "/topics/orders/groups/inventory", "{}").Expect(http.StatusOK)
	g.Do(http.MethodGet, "/tx/nothing", nil).Expect(http.StatusNotFound)
	return string(g.Do(http.MethodGet, "/metrics", nil).Expect(http.StatusOK).Body)
}

func TestWhatRulesAndRunbookNameIsExposed(t *testing.T) {
	exposed := scrape(t)
	for _, file := range []string{"alerts.yml", runbook} {
		for _, metric := range matches(t, file, `\b(halfway_\w+)`) {
			assert.True(t, regexp.MustCompile(`(?m)^(# TYPE )?`+metric+`\b`).MatchString(exposed), "%s names %s", file, metric)
		}
	}
	for _, label := range append(matches(t, "alerts.yml", `\$labels\.(\w+)`), matches(t, "alerts.yml", `halfway_\w+\{(\w+)`)...) {
		assert.True(t, regexp.MustCompile(`[{,]`+label+`="`).MatchString(exposed), "no series has the label %s", label)
	}
}

func TestEveryAlertHasARemedyAndATest(t *testing.T) {
	alerts := matches(t, "alerts.yml", `alert: (\w+)`)
	assert.Equal(t, alerts, matches(t, runbook, `### (Halfway\w+)`))
	assert.Subset(t, matches(t, "alerts_test.yml", `- alertname: (\w+)`), alerts)
}
