package faults_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

const adminToken = gatewaytest.RootToken

// listing names everything under a directory.
func listing(t *testing.T, dir string) (paths []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if path != "." {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func backUp(t *testing.T, g *gatewaytest.Gateway) string {
	file := filepath.Join(t.TempDir(), "halfway.backup")
	mustTool(t, "backup", "--url", g.URL, "--token", g.Token, "--out", file)
	return file
}

// restoreInPlace starts the same gateway on a restored directory.
func restoreInPlace(t *testing.T, g *gatewaytest.Gateway, file string) {
	g.Kill()
	g.Data = filepath.Join(t.TempDir(), "restored")
	mustTool(t, "restore", "--data", g.Data, file)
	g.Start()
}

func publish(g *gatewaytest.Gateway, ids ...string) {
	for _, id := range ids {
		g.Do("POST", "/publish", api.Half{TxID: &id, Topic: "orders", Body: []byte(`"` + id + `"`)}).Expect(201)
	}
}

func TestARestoreBringsBackAllThatWasAcknowledged(t *testing.T) {
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	load := newLoad(t, g, audit.Config{LargeBody: 64 << 10})
	load.run(500)
	file := backUp(t, g)
	if info, err := os.Stat(file); runtime.GOOS != "windows" {
		require.NoError(t, err)
		require.Equal(t, fs.FileMode(0o600), info.Mode())
	}
	require.Equal(t, []string{"halfway.backup"}, listing(t, filepath.Dir(file)))
	require.Contains(t, mustTool(t, "verify", file), "is sound")
	restoreInPlace(t, g, file)
	load.check()
	stopAndVerify(t, g)
}

func TestABackupUnderLoadIsOneMoment(t *testing.T) {
	g := gatewaytest.Start(t)
	load := newLoad(t, g, audit.Config{})
	stop := load.start()
	load.await(300)
	before := load.Counts()
	file := backUp(t, g)
	load.await(10)
	stop()
	restoreInPlace(t, g, file)
	stats, logged := gatewaytest.Get[api.TopicList](g, "/topics"), 0
	for _, topic := range stats.Items {
		logged += int(topic.Messages)
	}
	require.GreaterOrEqual(t, logged, max(before.Commits, before.Tailed))
	stopAndVerify(t, g) // every log entry has its body, and every count is right
}

func TestATailThatResumesAfterARestoreIsToldOfTheGap(t *testing.T) {
	g := gatewaytest.Start(t)
	publish(g, "a", "b")
	member, _ := g.Subscribe("topic=orders&group=billing")
	held := member.Receive(2)
	file := backUp(t, g)
	publish(g, "lost-1", "lost-2")
	tail, before := g.Subscribe("topic=orders&from=earliest")
	next := tail.Receive(4)[3].Offset + 1

	restoreInPlace(t, g, file)
	publish(g, "c", "d", "e")
	tail, after := g.Subscribe(fmt.Sprintf("topic=orders&from=%d&epoch=%s", next, before.Epoch))
	require.NotEqual(t, before.Epoch, after.Epoch)
	gap := tail.Frame()
	require.Equal(t, api.GatewayFrame{Type: api.FrameGap, Reason: api.GapEpoch, Next: 1}, gap)
	var ids []string
	for _, message := range tail.Receive(5) {
		ids = append(ids, message.TxID)
	}
	require.Equal(t, []string{"a", "b", "c", "d", "e"}, ids, "c and d hold offsets that the tail had passed")

	g.Do("PUT", "/tx/lost-1", "commit").Problem(404, api.CodeTxNotFound)
	g.Do("POST", "/topics/orders/groups/billing/ack", api.Receipts{Receipts: []string{held[0].Receipt}}).Expect(204)
	require.EqualValues(t, 5, gatewaytest.Get[api.Group](g, "/topics/orders/groups/billing").Lag, "an old receipt settles nothing")
}

// spoiled is a file cut short, extended or altered, in many places.
func spoiled(sound []byte) map[string][]byte {
	files := map[string][]byte{"extended": append(slices.Clone(sound), 0), "doubled": slices.Concat(sound, sound), "a web page": []byte("<html>Sign in</html>")}
	for _, at := range []int{0, 9, len(sound) / 2, len(sound) - 40, len(sound) - 1} {
		flipped := slices.Clone(sound)
		flipped[at] ^= 4
		files[fmt.Sprint("cut at ", at)], files[fmt.Sprint("altered at ", at)] = sound[:at], flipped
	}
	return files
}

func TestASpoiledBackupIsRefusedAndLeavesNothing(t *testing.T) {
	g := gatewaytest.Start(t)
	newLoad(t, g, audit.Config{}).run(100)
	sound, err := os.ReadFile(backUp(t, g))
	require.NoError(t, err)
	for name, content := range spoiled(sound) {
		t.Run(name, func(t *testing.T) {
			const why = "the backup is not usable"
			file, dir := filepath.Join(t.TempDir(), "spoiled"), t.TempDir()
			require.NoError(t, os.WriteFile(file, content, 0o600))
			refused(t, why, "verify", file)
			refused(t, why, "restore", "--data", filepath.Join(dir, "new", "data"), file)
			refused(t, why, "restore", "--data", dir, file)
			require.Empty(t, listing(t, dir))

			// Last night's backup outlives tonight's failure.
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }))
			defer server.Close()
			out := filepath.Join(dir, "nightly")
			require.NoError(t, os.WriteFile(out, sound, 0o600))
			refused(t, why, "backup", "--url", server.URL, "--out", out)
			require.Equal(t, []string{"nightly"}, listing(t, dir))
			mustTool(t, "verify", out)
		})
	}
}

func TestTheStoreCommandsSayWhatIsWrong(t *testing.T) {
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	publish(g, "kept")
	file, empty := backUp(t, g), t.TempDir()
	out := filepath.Join(empty, "backup")

	refused(t, "token", "backup", "--url", g.URL, "--out", out)
	refused(t, "directory", "backup", "--url", g.URL, "--token", adminToken, "--out", empty)
	refused(t, "not empty", "restore", "--data", g.Data, file)
	refused(t, "--data or --postgres", "restore", file)
	refused(t, "in use", "verify", "--data", g.Data)
	refused(t, "FILE or --data", "verify")
	refused(t, "--data", "verify", g.Data)
	refused(t, "no gateway's data", "verify", "--data", empty)
	refused(t, "no gateway's data", "verify", "--data", filepath.Join(empty, "mistyped"))
	g.Stop()
	refused(t, strings.TrimPrefix(g.URL, "http://"), "backup", "--url", g.URL, "--out", out)
	refused(t, "not empty", "restore", "--data", g.Data, file)
	require.Empty(t, listing(t, empty))
	g.Start()
	g.Do("GET", "/tx/kept", nil).Expect(200)
}

func TestEachNamespaceIsRestoredWithANewEpoch(t *testing.T) {
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	payments := gatewaytest.As[api.Namespace](g.Do("PUT", "/namespaces/payments", nil)).Token
	epochs := map[string]string{}
	for _, g.Token = range []string{adminToken, payments} {
		publish(g, "first")
		epochs[g.Token] = gatewaytest.Get[api.Topic](g, "/topics/orders").Epoch
	}
	g.Token = payments
	part := backUp(t, g)
	g.Token = adminToken
	restoreInPlace(t, g, backUp(t, g))
	for token, epoch := range epochs {
		g.Token = token
		topic := gatewaytest.Get[api.Topic](g, "/topics/orders")
		require.EqualValues(t, 1, topic.Messages)
		require.NotEqual(t, epoch, topic.Epoch)
	}

	restoreInPlace(t, g, part)
	g.Token = payments
	g.Do("GET", "/tx/first", nil).Expect(200)
	g.Token = adminToken
	g.Do("GET", "/tx/first", nil).Expect(404)
	stopAndVerify(t, g)
}

func TestAnInterruptedRestoreNeverPassesForWhole(t *testing.T) {
	g := gatewaytest.Start(t)
	for range 6 {
		g.Do("POST", "/publish", api.Half{Topic: "scans", BodyBase64: make([]byte, 2<<20)}).Expect(201)
	}
	sound, err := os.ReadFile(backUp(t, g))
	require.NoError(t, err)
	g.Kill()
	// A pipe holds little, so once it has taken all but the end, most has been stored.
	interrupt := func(signal os.Signal) {
		g.Data = t.TempDir()
		restoring := exec.CommandContext(gatewaytest.Patiently(t), gatewaytest.Binary(t), "restore", "--data", g.Data, "-")
		pipe, err := restoring.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, restoring.Start())
		_, err = pipe.Write(sound[:len(sound)-1])
		require.NoError(t, errors.Join(err, restoring.Process.Signal(signal), pipe.Close()))
		require.Error(t, restoring.Wait())
	}

	interrupt(os.Kill)
	require.ErrorContains(t, g.TryStart(), "no format number")
	refused(t, "no format number", "verify", "--data", g.Data)
	interrupt(os.Interrupt)
	require.Empty(t, listing(t, g.Data))
}
