// Package deploy tests the alert rules and their runbook.
package deploy

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const runbook = "../docs/monitoring.md"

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

func TestEveryAlertHasARemedyAndATest(t *testing.T) {
	alerts := matches(t, "alerts.yml", `alert: (\w+)`)
	assert.Equal(t, alerts, matches(t, runbook, `### (Halfway\w+)`))
	assert.Subset(t, matches(t, "alerts_test.yml", `- alertname: (\w+)`), alerts)
}
