//go:build integration && linux

package faults_test

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

var powerLosses = flag.Int("power-losses", 4, "rounds of power loss")

// losePowerUnderLoad returns the first thing that goes wrong.
func losePowerUnderLoad(t *testing.T, tags ...string) error {
	v := newVolume(t, 2048)
	g := v.gateway("--min-free-disk", "1MiB")
	g.Command = []string{gatewaytest.Binary(t, append(tags, segmentTags()...)...)}
	g.Start()
	if len(tags) > 0 {
		// With the empty store and its group safe, what is missed is the load's own writes.
		newLoad(t, g, audit.Config{})
		v.run("sync", "--file-system", v.dir)
	}
	load := newLoad(t, g, audit.Config{Producers: 16, LargeBody: 16 << 10})
	churn := newChurn(t, g)
	for round := 1; round <= *powerLosses; round++ {
		stop, stopChurn := load.start(), churn.start()
		load.await(50 + rand.IntN(500))
		if round%2 == 0 {
			// A kill leaves writes that can be read and were never synced. Once
			// a consumer has seen them, they must survive too.
			g.Kill()
			g.Start()
			load.await(1)
		}
		g.Kill()
		stop()
		stopChurn()
		v.losePower()
		if err := g.TryStart(); err != nil {
			return err
		}
		if err := load.Check(gatewaytest.Patiently(t)); err != nil {
			return err
		}
	}
	stopAndVerify(t, g)
	t.Logf("%d power losses, %d segments removed: %+v", *powerLosses, removedSegments(g, 1), load.Counts())
	return nil
}

func TestEveryAnswerSurvivesAPowerLoss(t *testing.T) {
	require.NoError(t, losePowerUnderLoad(t))
}

// This shows that the test above can tell a synced write from one that is not.
func TestWithoutSyncingAPowerLossIsCaught(t *testing.T) {
	err := losePowerUnderLoad(t, "nosync")
	require.Error(t, err)
	require.Regexp(t, audit.ErrBroken.Error()+"|damaged", err.Error())
	t.Logf("%.400s", err)
}

func TestABackupAndItsRestoreSurviveAPowerLoss(t *testing.T) {
	source := gatewaytest.Start(t)
	source.Do("POST", "/publish", `{"txId":"kept","topic":"orders","body":1}`).Expect(201)
	v := newVolume(t, 2048)
	g, file := v.gateway(), v.dir+"/orders.backup"
	mustTool(t, "backup", "--url", source.URL, "--out", file)
	v.losePower()
	mustTool(t, "restore", "--data", g.Data, file)
	v.losePower()
	g.Start()
	require.Equal(t, api.StateCommitted, gatewaytest.Get[api.Transaction](g, "/tx/kept").State)
}
