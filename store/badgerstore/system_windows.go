package badgerstore

import (
	"io/fs"
	"math"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

const syncEachWrite = os.O_SYNC

func freeSpace(dir string) (bytes, inodes int64, err error) {
	var free uint64
	path, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	}
	return int64(free), math.MaxInt64, err
}

func freeDescriptors(int) int { return 1 << 24 }

func occupied(file fs.FileInfo) int64 { return file.Size() }

// changedAt is never old, since a copy keeps its times here.
func changedAt(string) time.Time { return time.Now() }

// Windows has no limit on file size.
func checkFileSizeLimit() error { return nil }
