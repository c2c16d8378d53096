//go:build integration && linux

package faults_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

var (
	released     = flag.String("released", "", "path of a gateway binary that writes format 1")
	transactions = flag.Int("transactions", 1_000_000, "how many transactions the released gateway makes")
	remake       = flag.Bool("remake-fixtures", false, "have the released gateway write its fixtures again")
)

// asReleased has a gateway's next starts run the released binary, until upgrade is called.
func asReleased(t *testing.T, g *gatewaytest.Gateway) (upgrade func()) {
	if *released == "" {
		t.Skip("give -released")
	}
	present := g.Command
	g.Command = []string{*released}
	return func() { g.Command = present }
}

// onEachStore gives a test a gateway with a login, which has not been started.
func onEachStore(t *testing.T, test func(*testing.T, *gatewaytest.Gateway)) {
	for _, name := range []string{"directory", "postgres"} {
		t.Run(name, func(t *testing.T) {
			g := gatewaytest.NewWithLogin(t, "--retention", century)
			if name == "postgres" {
				g.Postgres = gatewaytest.NewDatabase(t)
			}
			test(t, g)
		})
	}
}

// startServing waits for as long as a large migration takes.
func startServing(t *testing.T, g *gatewaytest.Gateway, ledgers []*ledger) {
	if err := g.TryStart(); err != nil {
		require.ErrorContains(t, err, "did not start")
	}
	awaitServing(t, g, ledgers...)
}

// awaitServing waits until each ledger's namespace has an owner.
func awaitServing(t *testing.T, g *gatewaytest.Gateway, ledgers ...*ledger) {
	t.Helper()
	for _, l := range ledgers {
		require.Eventually(t, func() bool {
			err := l.call(g, "GET", "/topics", nil, new(any))
			problem, answered := errors.AsType[*api.Problem](err)
			return err == nil || answered && problem.Status != 503
		}, gatewaytest.Patience*time.Duration(1+l.Count/50_000), 10*time.Millisecond)
	}
}

func TestALargeStoreOfTheReleasedGatewayOpensWhole(t *testing.T) {
	onEachStore(t, func(t *testing.T, g *gatewaytest.Gateway) {
		upgrade := asReleased(t, g)
		g.Start()
		ledgers := []*ledger{newLedger(g, "default", 1000), newLedger(g, "second", 50)}
		for made := 0; made < *transactions; made += 500 {
			require.NoError(t, ledgers[made/500%2].add(g, 500))
		}
		g.Kill()
		upgrade()
		started := time.Now()
		startServing(t, g, ledgers)
		t.Logf("%d transactions were served again after %s:\n%s", ledgers[0].Count+ledgers[1].Count, time.Since(started),
			bytes.Join(regexp.MustCompile(`.*migrating.*\n`).FindAll([]byte(g.Log()), -1), nil))
		checkLedgers(t, g, ledgers)
	})
}

func TestAnUpgradeUnderLoadLosesNothingAndCannotBeUndone(t *testing.T) {
	onEachStore(t, func(t *testing.T, g *gatewaytest.Gateway) {
		upgrade := asReleased(t, g)
		g.Start()
		load := newLoad(t, g, audit.Config{Producers: 16, LargeBody: 64 << 10})
		stop := load.start()
		load.await(3000)
		g.Kill()
		upgrade()
		g.Start()
		load.await(300)
		stop()
		g.Stop()

		upgrade = asReleased(t, g)
		refusal := g.TryStart()
		require.ErrorContains(t, refusal, "exited with 1")
		t.Log(refusal)
		upgrade()
		g.Start()
		load.check()
	})
}

// TestRemakeFixtures made killed.zip and postgres.sql.gz.
func TestRemakeFixtures(t *testing.T) {
	if !*remake {
		t.Skip("give -remake-fixtures and -released")
	}
	onEachStore(t, func(t *testing.T, g *gatewaytest.Gateway) {
		asReleased(t, g)
		fixture, pack, where := killedDirectory, packDirectory, []string{"--data", g.Data}
		if g.Postgres != "" {
			fixture, pack, where = releasedTables, packTables, []string{"--postgres", g.Postgres}
		}
		output, err := exec.Command(*released, "restore", where[0], where[1], format1+"/halfway.backup").CombinedOutput()
		require.NoError(t, err, "%s", output)
		g.Start()
		ledgers := []*ledger{newLedger(g, "first", 0), newLedger(g, "second", 600)}
		require.NoError(t, errors.Join(ledgers[0].add(g, 100), ledgers[1].add(g, 50)))
		g.Stop()
		startServing(t, g, ledgers)
		for ledgers[0].add(g, 10) == nil && ledgers[1].add(g, 10) == nil {
			if ledgers[0].Count == 350 {
				go g.Signal(os.Kill)
			}
		}
		g.Wait()
		text, err := json.MarshalIndent(ledgers, "", " ")
		require.NoError(t, errors.Join(err, os.WriteFile(fixture+".json", append(text, '\n'), 0o644), os.WriteFile(fixture, pack(t, g), 0o644)))
	})
}

func packDirectory(t *testing.T, g *gatewaytest.Gateway) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range listing(t, g.Data) {
		path := filepath.Join(g.Data, name)
		info, err := os.Stat(path)
		require.NoError(t, err)
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Comment: fmt.Sprint(info.Size()), Method: zip.Deflate})
		require.NoError(t, err)
		_, err = file.Write(written(path))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

func packTables(t *testing.T, g *gatewaytest.Gateway) []byte {
	dump, err := exec.Command("pg_dump", "--no-owner", "--rows-per-insert=1000", g.Postgres).Output()
	require.NoError(t, err)
	var packed bytes.Buffer
	archive := gzip.NewWriter(&packed)
	_, err = archive.Write(regexp.MustCompile(`(?m)^(--|\\|SET |SELECT pg_catalog).*\n`).ReplaceAll(dump, nil))
	require.NoError(t, errors.Join(err, archive.Close()))
	return packed.Bytes()
}
