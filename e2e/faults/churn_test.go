package faults_test

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

var fullSegments = flag.Bool("full-segments", false, "run the kills and power losses with segments of the real size")

// segmentTags are the build tags for a test that works with segments of any size.
func segmentTags() []string {
	if *fullSegments {
		return nil
	}
	return []string{"smallsegments"}
}

// withSmallSegments prepares a gateway that begins a new segment every 256 KiB.
func withSmallSegments(t *testing.T) *gatewaytest.Gateway {
	g := gatewaytest.New(t)
	g.Command = []string{gatewaytest.Binary(t, "smallsegments")}
	return g
}

// churn is a load of messages that retention removes almost at once. They leave the
// segments mostly empty, so what another load has there is copied forward.
type churn struct {
	t *testing.T
	g *gatewaytest.Gateway
}

func newChurn(t *testing.T, g *gatewaytest.Gateway) churn {
	g.Do("PUT", "/topics/churn", `{"retention":"100ms"}`).Expect(200)
	return churn{t, g}
}

func (c churn) start() (stop func()) {
	message := `{"topic":"churn","body":"` + strings.Repeat("churn ", 20_000) + `"}`
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			_, _ = c.g.Try(c.g.Request("POST", "/publish", message)) // the gateway may be away
			select {
			case <-stopping:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopping)
		running.Wait()
	})
	c.t.Cleanup(stop)
	return stop
}

// removedSegments counts the numbers, from first up to the newest segment's, that have no segment.
func removedSegments(g *gatewaytest.Gateway, first int) (removed int) {
	segments, _ := os.ReadDir(filepath.Join(g.Data, "segments"))
	for _, segment := range segments {
		if number, _ := strconv.Atoi(segment.Name()); number >= first {
			removed, first = removed+number-first, number+1
		}
	}
	return removed
}
