//go:build !race

package faults_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestStalledHeadersTakeBoundedMemory(t *testing.T) {
	var short strings.Builder
	for i := 0; short.Len() < 30<<10; i++ {
		fmt.Fprintf(&short, "%x:\r\n", i)
	}
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	member, _ := g.Subscribe("topic=orders&group=stock")
	peak := watch(t, g, func(process procfs.Proc) (int, error) {
		status, err := process.NewStatus()
		return int(status.RssAnon >> 20), err
	})
	for range 1500 {
		conn, err := connect(t.Context(), g)
		require.NoError(t, err)
		_, _ = io.WriteString(conn, "POST /half HTTP/1.1\r\n"+short.String()) // the gateway may have closed it
	}
	g.Publish("a")
	member.Take("a")
	most := peak()
	t.Logf("anonymous memory peaked at %d MiB", most)
	assert.Less(t, most, 320)
}
