//go:build unix

package badgerstore

import (
	"io/fs"
	"math"
	"syscall"

	"golang.org/x/sys/unix"
)

// syncEachWrite leaves out the file's times, which would take a second write.
const syncEachWrite = unix.O_DSYNC

// FreeSpace is what a directory's file system has left for this user.
func FreeSpace(dir string) (bytes, inodes int64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(dir, &disk)
	if inodes = int64(disk.Ffree); disk.Files == 0 { // made as needed, as on Btrfs
		inodes = math.MaxInt64
	}
	return int64(disk.Bavail) * int64(disk.Bsize), inodes, err //nolint:unconvert // the types differ between systems
}

// occupied leaves out the holes of Badger's sparse files.
func occupied(file fs.FileInfo) int64 { return file.Sys().(*syscall.Stat_t).Blocks * 512 }
