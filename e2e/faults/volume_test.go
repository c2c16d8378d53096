//go:build integration && linux

package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// volume is a small ext4 file system in a file. Mounting it needs root.
type volume struct {
	t          *testing.T
	image, dir string
}

func newVolume(t *testing.T, megabytes int) volume {
	v := volume{t: t, image: filepath.Join(t.TempDir(), "image"), dir: t.TempDir()}
	v.run("mkfs.ext4", "-q", "-m0", "-b4096", v.image, fmt.Sprintf("%dM", megabytes))
	v.mount()
	t.Cleanup(func() { v.run("umount", v.dir) })
	return v
}

func (v volume) run(command string, args ...string) {
	v.t.Helper()
	output, err := exec.Command(command, args...).CombinedOutput()
	require.NoError(v.t, err, "%s: %s", command, output)
}

// The long commit interval keeps ext4 from saving, unasked, what the gateway forgot to sync.
func (v volume) mount() { v.run("mount", "-o", "loop,commit=600,noinit_itable", v.image, v.dir) }

// gateway prepares one whose data is on the volume.
func (v volume) gateway(args ...string) *gatewaytest.Gateway {
	g := gatewaytest.New(v.t, args...)
	g.Data = filepath.Join(v.dir, "new", "data")
	return g
}

// losePower goes on from what had reached the device: the image, copied while
// it is mounted, lacks whatever was only in the page cache.
func (v volume) losePower() {
	v.run("cp", "--sparse=always", v.image, v.image+".cut")
	v.run("umount", v.dir)
	require.NoError(v.t, os.Rename(v.image+".cut", v.image))
	v.mount()
}
