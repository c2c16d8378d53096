//go:build integration && unix

// Package examples tests the Python, TypeScript and Java examples. Run .ci/build-examples first.
package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

type language struct {
	dir string
	// built is a file that .ci/build-examples leaves.
	built string
	// helper is the file with all that the producer knows of Halfway, but for one call.
	helper             string
	producer, consumer string
	pushed             bool
}

var languages = []language{
	{
		dir: "python", built: ".venv/bin/python", helper: "halfway.py",
		producer: ".venv/bin/python producer.py", consumer: ".venv/bin/python consumer.py",
	},
	{
		dir: "typescript", built: "dist/producer.js", helper: "halfway.ts",
		producer: "node dist/producer.js", consumer: "node dist/consumer.js", pushed: true,
	},
	{
		dir: "java", built: "target/classes/shop/Producer.class", helper: "src/main/java/shop/Halfway.java",
		producer: "java -cp 'target/classes:target/dependency/*' shop.Producer",
		consumer: "java -cp 'target/classes:target/dependency/*' shop.Consumer",
	},
}

func read(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func TestTheReadmeHasTheCommandsThatAreTested(t *testing.T) {
	for _, l := range languages {
		assert.Contains(t, read(t, "README.md"), l.producer)
		assert.Contains(t, read(t, "README.md"), l.consumer)
	}
}

func TestAtMost25LinesOfAProducerAreAboutHalfway(t *testing.T) {
	notCode := regexp.MustCompile(`(?m)^\s*(import |from |package |#|//|/\*\*|""").*$`)
	for _, l := range languages {
		lines := len(regexp.MustCompile(`\S.*`).FindAllString(notCode.ReplaceAllString(read(t, l.dir, l.helper), ""), -1))
		const call = 1
		t.Logf("%s: %d lines", l.dir, lines+call)
		assert.LessOrEqual(t, lines+call, 25, l.dir)
	}
}

// service is an example's producer or consumer.
type service struct {
	t            *testing.T
	dir, command string
	env          []string
	log          *os.File
	process      *exec.Cmd
}

// startService runs a shell command in dir, until the test ends.
func startService(t *testing.T, dir, command string, env ...string) *service {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	s := &service{t: t, dir: dir, command: command, env: env, log: log}
	s.Start()
	t.Cleanup(func() {
		s.Kill()
		if text := read(t, log.Name()); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", command, text[max(0, len(text)-3000):])
		}
		_ = log.Close()
	})
	return s
}

func (s *service) Start() {
	s.process = exec.CommandContext(s.t.Context(), "sh", "-c", "exec "+s.command)
	s.process.Dir, s.process.Env, s.process.Stdout, s.process.Stderr = s.dir, append(os.Environ(), s.env...), s.log, s.log
	require.NoError(s.t, s.process.Start())
}

// Kill is kill -9. It fails the test if the process has ended by itself.
func (s *service) Kill() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
	assert.False(s.t, s.process.ProcessState.Exited(), "%s ended by itself", s.command)
}
