//go:build integration

package packaging

import (
	"debug/elf"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/testtools"
)

const imageCommit = "0123456789abcdef0123456789abcdef01234567"

// stage is what a stage of the Dockerfile says about running.
type stage struct {
	env                     map[string]string
	user, volume            string
	entrypoint, healthcheck []string
}

// statements are a file's lines, without comments and empty ones.
func statements(t *testing.T, name string) []string {
	text, err := os.ReadFile(filepath.Join(checkout, name))
	require.NoError(t, err)
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

// inContext follows .dockerignore as far as it lets top-level names in.
func inContext(t *testing.T) func(string) bool {
	patterns := statements(t, ".dockerignore")
	require.Equal(t, "*", patterns[0])
	return func(path string) bool {
		top, _, _ := strings.Cut(path, "/")
		return slices.Contains(patterns, "!"+top)
	}
}

// buildImages does without an engine: it runs the Dockerfile's go build commands
// on a copy of the build context, and reads the rest.
func buildImages(t *testing.T) (bin string, stages map[string]*stage) {
	source := export(t, inContext(t))
	require.NoError(t, os.CopyFS(source, fstest.MapFS{ // what .dockerignore lets in of a clone's .git
		".git/HEAD": {Data: []byte("ref: refs/heads/main\n")}, ".git/refs/heads/main": {Data: []byte(imageCommit + "\n")},
	}))
	bin, stages = t.TempDir(), map[string]*stage{}
	var current *stage
	for _, line := range statements(t, "Dockerfile") {
		instruction, rest, _ := strings.Cut(line, " ")
		switch instruction {
		case "FROM":
			parent, name, _ := strings.Cut(rest, " AS ")
			current = &stage{env: map[string]string{}}
			if stages[parent] != nil {
				*current = *stages[parent]
				current.env = maps.Clone(current.env)
			}
			stages[name] = current
		case "RUN":
			if strings.Contains(rest, "go build") {
				testtools.Run(t, source, []string{"OUT=" + bin}, "sh", "-c", strings.ReplaceAll(rest, "/out/", `"$OUT"/`))
			}
		case "ENV":
			for pair := range strings.FieldsSeq(rest) {
				name, value, _ := strings.Cut(pair, "=")
				current.env[name] = value
			}
		case "USER":
			current.user = rest
		case "VOLUME":
			current.volume = rest
		case "ENTRYPOINT":
			require.NoError(t, json.Unmarshal([]byte(rest), &current.entrypoint))
		case "HEALTHCHECK":
			_, command, _ := strings.Cut(rest, "CMD ")
			require.NoError(t, json.Unmarshal([]byte(command), &current.healthcheck))
		}
	}
	return bin, stages
}

// assertRunsOnScratch checks that a stage needs no loader and no root.
func assertRunsOnScratch(t *testing.T, bin string, image *stage) {
	binary, err := elf.Open(filepath.Join(bin, image.entrypoint[0]))
	require.NoError(t, err)
	defer binary.Close()
	assert.Nil(t, binary.Section(".interp"), "%s is not static", image.entrypoint[0])
	assert.Regexp(t, `^[1-9]\d*:[1-9]\d*$`, image.user)
	if image.volume != "" {
		assert.Contains(t, statements(t, "Dockerfile"), "COPY --from=build --chown="+image.user+" /empty "+image.volume)
	}
}
