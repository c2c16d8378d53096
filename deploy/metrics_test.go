//go:build integration

package deploy

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// scrape reads a gateway that has a group and has answered a problem, so that every metric has a series.
func scrape(t *testing.T, flags ...string) string {
	g := gatewaytest.NewWithLogin(t, flags...)
	g.Start()
	g.Do(http.MethodPut, "/topics/orders/groups/inventory", "{}").Expect(http.StatusOK)
	g.Do(http.MethodGet, "/tx/nothing", nil).Expect(http.StatusNotFound)
	return string(g.Do(http.MethodGet, "/metrics", nil).Expect(http.StatusOK).Body)
}

func TestWhatRulesAndRunbookNameIsExposed(t *testing.T) {
	database := pgtest.Start(t).URL("postgres")
	exposed := scrape(t, "--fence", "shop="+database) + scrape(t, "--postgres", database)
	for _, file := range []string{"alerts.yml", runbook} {
		for _, metric := range matches(t, file, `\b(halfway_\w+)`) {
			assert.True(t, regexp.MustCompile(`(?m)^(# TYPE )?`+metric+`\b`).MatchString(exposed), "%s names %s", file, metric)
		}
	}
	for _, label := range append(matches(t, "alerts.yml", `\$labels\.(\w+)`), matches(t, "alerts.yml", `halfway_\w+\{(\w+)`)...) {
		assert.True(t, regexp.MustCompile(`[{,]`+label+`="`).MatchString(exposed), "no series has the label %s", label)
	}
}
