package faults_test

import (
	"context"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

// A loss is for good, so the whole record need not be checked after every round.
const roundsPerCheck = 25

func TestKillsUnderLoadLoseNothing(t *testing.T) {
	g := gatewaytest.New(t)
	g.Command = []string{gatewaytest.Binary(t, segmentTags()...)}
	g.Start()
	load := newLoad(t, g, audit.Config{Producers: 16})
	stopChurn := newChurn(t, g).start() // so that kills land in sealing, copying and removing too
	stop := load.start()
	for round := 1; round <= *kills; round++ {
		load.await(1 + rand.IntN(300))
		g.Kill()
		if round%4 == 0 {
			killWhileRecovering(t, g)
		}
		g.Start()
		if round%roundsPerCheck == 0 {
			stop()
			load.check()
			stop = load.start()
		}
	}
	load.await(10)
	stopChurn()
	stop()
	load.check()
	stopAndVerify(t, g)
	t.Logf("%d kills, %d segments removed: %+v", *kills, removedSegments(g, 1), load.Counts())
}

func killWhileRecovering(t *testing.T, g *gatewaytest.Gateway) {
	ctx, cancel := context.WithTimeout(t.Context(), rand.N(80*time.Millisecond))
	defer cancel()
	_ = exec.CommandContext(ctx, g.Command[0], "--listen", "127.0.0.1:0", "--data", g.Data).Run()
}
