//go:build unix

package badgerstore

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// syncEachWrite leaves out the file's times, which would take a second write.
const syncEachWrite = unix.O_DSYNC

func freeSpace(dir string) (bytes, inodes int64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(dir, &disk)
	if inodes = int64(disk.Ffree); disk.Files == 0 { // made as needed, as on Btrfs
		inodes = math.MaxInt64
	}
	return int64(disk.Bavail) * int64(disk.Bsize), inodes, err //nolint:unconvert // the types differ between systems
}

// freeDescriptors is how many more files the process may open. With a vast limit it does not count.
func freeDescriptors(storeFiles int) int {
	const vast = 200_000
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || min(limit.Cur, math.MaxInt32) > uint64(storeFiles+vast) {
		return vast
	}
	open, err := os.ReadDir("/dev/fd")
	if errors.Is(err, syscall.EMFILE) {
		return 0
	}
	return int(limit.Cur) - len(open)
}

// occupied leaves out the holes of Badger's sparse files.
func occupied(file fs.FileInfo) int64 { return file.Sys().(*syscall.Stat_t).Blocks * 512 }

// changedAt is a time that a copy or a change of the file cannot keep.
func changedAt(path string) time.Time {
	var file unix.Stat_t
	if unix.Stat(path, &file) != nil {
		return time.Now()
	}
	return time.Unix(file.Ctim.Unix())
}

func checkFileSizeLimit() error {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit)
	if err == nil && limit.Cur < math.MaxInt64 {
		return errors.New("a limit on file size is set, under which the store can silently lose data: lift it with ulimit -f unlimited")
	}
	return err
}
