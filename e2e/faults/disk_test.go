//go:build integration && linux

package faults_test

import (
	"crypto/rand"
	"flag"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

const smallDisk = 1280 // MiB, of which the default guard keeps 1,024 free

var fillerBytes = flag.Int("filler-bytes", 64<<10, "size of the bodies that fill the disk")

func awaitDisk(g *gatewaytest.Gateway, low bool) {
	gatewaytest.Await(g, "/stats", func(stats api.Stats) bool { return stats.Disk.Low == low })
}

func TestAFullDiskRefusesOnlyNewMessagesAndClearsByItself(t *testing.T) {
	bodySize := *fillerBytes
	g := newVolume(t, smallDisk).gateway()
	g.Start()
	load := newLoad(t, g, audit.Config{})
	load.run(200)
	g.Do("PUT", "/topics/scans/groups/archive", "{}").Expect(200)
	for _, id := range []string{"to-commit", "to-roll-back"} {
		g.Do("POST", "/half", api.Half{TxID: &id, Topic: "orders", Body: []byte("1")}).Expect(201)
	}

	scans := api.Half{Messages: make([]api.Message, min(api.MaxMessages, (2<<20)/bodySize))}
	for sent := 0; ; sent += bodySize * len(scans.Messages) {
		require.Less(t, sent, smallDisk<<20, "the guard never closed")
		for i := range scans.Messages {
			scans.Messages[i] = api.Message{Topic: "scans", BodyBase64: make([]byte, bodySize)}
			_, _ = rand.Read(scans.Messages[i].BodyBase64)
		}
		if answer := g.Do("POST", "/publish", scans); answer.Status != 201 {
			require.Regexp(t, `topic "scans" holds the most.*group "archive"`, answer.Problem(507, api.CodeDiskLow).Detail)
			break
		}
	}

	g.Do("PUT", "/tx/to-commit", "commit").Expect(200)
	g.Do("PUT", "/tx/to-roll-back", "rollback").Expect(200)
	socket, _ := g.Subscribe("topic=orders&group=billing")
	socket.Ack(socket.Receive(1)...)
	load.check()

	g.Do("DELETE", "/topics/scans", nil).Expect(204)
	gatewaytest.Await(g, "/stats", func(stats api.Stats) bool { return !stats.Disk.Low && stats.Disk.UsedBytes < 96<<20 })
	load.run(200)
	load.check()
	stopAndVerify(t, g)
}

// crowd takes all of the volume's free space but so many bytes, as another program might.
func (v volume) crowd(leave int64) (remove func()) {
	file, err := os.CreateTemp(v.dir, "crowd")
	require.NoError(v.t, err)
	defer file.Close()
	for size := int64(0); ; {
		var disk syscall.Statfs_t
		require.NoError(v.t, syscall.Statfs(v.dir, &disk))
		take := int64(disk.Bavail)*disk.Bsize - leave
		if take <= 0 || syscall.Fallocate(int(file.Fd()), 0, size, take) != nil {
			return func() { require.NoError(v.t, os.Remove(file.Name())) }
		}
		size += take
	}
}

func TestTheGuardClearsWhenAnotherProgramGivesSpaceBack(t *testing.T) {
	v := newVolume(t, smallDisk)
	g := v.gateway()
	g.Start()
	load := newLoad(t, g, audit.Config{})
	stop := load.start()
	load.await(100)
	remove := v.crowd(900 << 20)
	awaitDisk(g, true)
	g.Do("POST", "/half", `{"topic":"orders","body":1}`).Problem(507, api.CodeDiskLow)
	remove()
	awaitDisk(g, false)
	load.await(100)
	stop()
	load.check()
}

func TestADiskFilledToTheBrimStopsTheGatewayCleanly(t *testing.T) {
	v := newVolume(t, smallDisk)
	g := v.gateway()
	g.Start()
	load := newLoad(t, g, audit.Config{Producers: 16, LargeBody: 64 << 10})
	stopsCleanlyWith := func(free int64) {
		remove := v.crowd(free)
		// A gateway that writes nothing need not stop.
		_, _ = g.Try(g.Request("PUT", "/topics/one-more-write", "{}"))
		require.Equal(t, 1, g.Wait(), "exit code")
		require.ErrorContains(t, g.TryStart(), "no room")
		remove()
		g.Start()
	}
	// Under load a little is left: no guard can save a write that is already under way.
	stop := load.start()
	load.await(300)
	stopsCleanlyWith(16 << 20)
	load.await(100)
	stop()
	load.check()

	stopsCleanlyWith(0)
	load.run(100)
	load.check()
	stopAndVerify(t, g)
}

func TestARestoreThatRunsOutOfDiskLeavesNothing(t *testing.T) {
	source := gatewaytest.Start(t)
	newLoad(t, source, audit.Config{}).run(100)
	file := filepath.Join(t.TempDir(), "backup")
	mustTool(t, "backup", "--url", source.URL, "--out", file)
	v := newVolume(t, 64)
	v.crowd(64 << 10)
	before := listing(t, v.dir)
	refused(t, "no room|no space", "restore", "--data", v.dir+"/data", file)
	refused(t, "no space", "backup", "--url", source.URL, "--out", v.dir+"/backup")
	require.Equal(t, before, listing(t, v.dir))
}
