package faults_test

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// The released gateway made these two from halfway.backup, and added two ledgers to each.
const (
	killedDirectory = format1 + "/killed.zip"
	releasedTables  = format1 + "/postgres.sql.gz"
)

// ledgersOf reads what a fixture's gateway had acknowledged.
func ledgersOf(t *testing.T, fixture string) (ledgers []*ledger) {
	text, err := os.ReadFile(fixture + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &ledgers))
	require.Len(t, ledgers, 2)
	return ledgers
}

// unpackKilled leaves the files sparse, as they were: each one's comment is its length.
func unpackKilled(t *testing.T, dir string) {
	archive, err := zip.OpenReader(killedDirectory)
	require.NoError(t, err)
	defer archive.Close()
	require.NoError(t, os.CopyFS(dir, archive))
	for _, file := range archive.File {
		length, err := strconv.ParseInt(file.Comment, 10, 64)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(filepath.Join(dir, file.Name), length))
	}
}

// onKilledDirectory prepares a gateway for a directory of format 1 that was killed under load.
func onKilledDirectory(t *testing.T) *gatewaytest.Gateway {
	g := gatewaytest.NewWithLogin(t, "--retention", century)
	unpackKilled(t, g.Data)
	return g
}

func checkLedgers(t *testing.T, g *gatewaytest.Gateway, ledgers []*ledger) {
	t.Helper()
	for _, l := range ledgers {
		l.check(t, g)
	}
}

// fingerprint has the length and a hash of each file under a directory.
func fingerprint(t *testing.T, dir string) map[string]any {
	files := map[string]any{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if files[path] = nil; err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		require.NoError(t, err)
		defer file.Close()
		hash := sha256.New()
		if _, err = io.Copy(hash, io.LimitReader(file, 4<<20)); err == nil { // the rest is a hole
			length, _ := file.Seek(0, io.SeekEnd)
			files[path] = []any{length, hash.Sum(nil)}
		}
		return err
	}))
	return files
}

func TestADirectoryOfFormat1ThatWasKilledUnderLoadOpensWhole(t *testing.T) {
	g := onKilledDirectory(t)
	before := fingerprint(t, g.Data)
	mustTool(t, "verify", "--data", g.Data)
	require.Equal(t, before, fingerprint(t, g.Data), "looking is not migrating")
	g.Start()
	require.Contains(t, g.Log(), "migrating to format 2")
	checkLedgers(t, g, ledgersOf(t, killedDirectory))
	opensWhole(t, g)
	stopAndVerify(t, g)
	left, err := filepath.Glob(filepath.Join(g.Data, "*"))
	require.NoError(t, err)
	require.Len(t, left, 5, "the format file, the lock, the witness, the journal and the segments")
}

// This also shows that the fixture has batches that only its journal holds.
func TestAMigrationRefusesADirectoryThatHasLostWritesUntilTheOperatorAcceptsIt(t *testing.T) {
	g := onKilledDirectory(t)
	for _, name := range []string{"0.journal", "1.journal"} {
		require.NoError(t, os.Truncate(filepath.Join(g.Data, name), 0))
	}
	before := fingerprint(t, g.Data)
	require.ErrorContains(t, g.TryStart(), "acknowledged writes are missing")
	require.Equal(t, before, fingerprint(t, g.Data))

	require.NoError(t, os.Remove(filepath.Join(g.Data, "last-commit")))
	g.Start()
	require.Contains(t, g.Log(), "new epoch")
	require.ErrorContains(t, ledgersOf(t, killedDirectory)[0].checkLog(g), "ends before")
}
