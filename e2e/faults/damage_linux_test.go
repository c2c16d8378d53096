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
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

var flips = flag.Int("flips", 3, "bits to flip in each kind of file, one at a time")

// written returns the part of a file that holds data, or nothing if a running
// gateway has just removed it. The store's files are sparse.
func written(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, 4<<20))
	return bytes.TrimRight(content, "\x00")
}

func flipBit(path string) (at int, err error) {
	content := written(path)
	if len(content) == 0 {
		return 0, fs.ErrNotExist
	}
	at = rand.IntN(len(content))
	return at, flipAt(path, content, at)
}

func flipAt(path string, content []byte, at int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteAt([]byte{content[at] ^ 1<<rand.IntN(8)}, int64(at))
		err = errors.Join(err, file.Close())
	}
	return err
}

// filesByKind lists the files that hold anything, by their paths within dir.
func filesByKind(dir string) map[string][]string {
	kinds, numbers := map[string][]string{}, regexp.MustCompile(`\d+/?`)
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() && len(written(filepath.Join(dir, name))) > 0 {
			kind := numbers.ReplaceAllString(name, "")
			kinds[kind] = append(kinds[kind], name)
		}
		return nil
	})
	return kinds
}

func TestDamageGivesCorrectDataOrANamedError(t *testing.T) {
	g := gatewaytest.Start(t)
	load := newLoad(t, g, audit.Config{Producers: 4})
	load.run(150)
	g.Restart() // which seals the first segment
	load.run(150)
	load.check() // the group now owes nothing, so later checks leave the record as it is
	require.Eventually(t, func() bool { return filesByKind(g.Data)["segments/.mem"] != nil }, gatewaytest.Patience, 50*time.Millisecond)
	g.Kill()
	sound := g.Data
	kinds := filesByKind(sound)
	require.Subset(t, slices.Collect(maps.Keys(kinds)), []string{"segments/.sst", "segments/.vlog", "segments/.mem", "segments/MANIFEST", "journal/", "MANIFEST"})

	for kind, names := range kinds {
		outcomes := map[string]int{}
		for round := range *flips + 1 {
			g.Data = filepath.Join(t.TempDir(), "data")
			require.NoError(t, exec.Command("cp", "-R", "--sparse=always", sound, g.Data).Run())
			path := filepath.Join(g.Data, names[rand.IntN(len(names))])
			if round < *flips {
				at, err := flipBit(path)
				require.NoError(t, err)
				outcomes[outcome(t, g, load, fmt.Sprintf("a bit flipped at byte %d of %s", at, path))]++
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
