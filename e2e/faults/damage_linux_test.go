package faults_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

var flips = flag.Int("flips", 3, "bits to flip in each kind of file, one at a time")

// written returns the part of a file that holds data. The store's files are sparse.
func written(t *testing.T, path string) []byte {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, 16<<20))
	require.NoError(t, err)
	return bytes.TrimRight(content, "\x00")
}

func flipBit(t *testing.T, path string) (at int) {
	content := written(t, path)
	at = rand.IntN(len(content))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{content[at] ^ 1<<rand.IntN(8)}, int64(at))
	require.NoError(t, err)
	return at
}

// filesByKind lists the files that hold anything, by their paths within dir.
func filesByKind(t *testing.T, dir string) map[string][]string {
	kinds := map[string][]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() && len(written(t, filepath.Join(dir, name))) > 0 {
			kind := regexp.MustCompile(`\d+/?`).ReplaceAllString(name, "")
			kinds[kind] = append(kinds[kind], name)
		}
		return err
	}))
	return kinds
}

func TestDamageGivesCorrectDataOrANamedError(t *testing.T) {
	g := gatewaytest.Start(t)
	load := newLoad(t, g, audit.Config{Producers: 4})
	load.run(150)
	g.Restart() // which seals the first segment
	load.run(150)
	load.check() // the group now owes nothing, so later checks leave the record as it is
	g.Kill()
	sound := g.Data
	kinds := filesByKind(t, sound)
	require.Subset(t, slices.Collect(maps.Keys(kinds)), []string{"segments/.sst", "segments/.vlog", "segments/.mem", "segments/MANIFEST", "journal/", "MANIFEST"})

	for kind, names := range kinds {
		outcomes := map[string]int{}
		for round := range *flips + 1 {
			g.Data = filepath.Join(t.TempDir(), "data")
			require.NoError(t, exec.Command("cp", "-R", "--sparse=always", sound, g.Data).Run())
			path := filepath.Join(g.Data, names[rand.IntN(len(names))])
			if round < *flips {
				outcomes[outcome(t, g, load, fmt.Sprintf("a bit flipped at byte %d of %s", flipBit(t, path), path))]++
			} else {
				require.NoError(t, os.Remove(path))
				t.Logf("%s removed: %s", kind, outcome(t, g, load, path+" removed"))
			}
			require.NoError(t, os.RemoveAll(g.Data))
		}
		t.Logf("%s flipped: %v", kind, outcomes)
	}
}

// outcome starts the gateway on damaged data. Whatever it then finds, verify must have found.
func outcome(t *testing.T, g *gatewaytest.Gateway, load load, damage string) string {
	report, unsound := gatewaytest.Tool(t, "verify", "--data", g.Data)
	if unsound != nil {
		require.Regexp(t, "damaged|newer gateway", report, damage)
	}
	if err := g.TryStart(); err != nil {
		require.Regexp(t, "(?s)exited with 1: .*(damaged|newer gateway)", err.Error(), damage)
		require.Error(t, unsound, damage)
		return "refused to start"
	}
	defer g.Kill()
	err := load.Check(gatewaytest.Patiently(t))
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeCorruptData {
		require.Error(t, unsound, damage)
		return "named on reading"
	}
	require.NoError(t, err, damage)
	return "correct data"
}
