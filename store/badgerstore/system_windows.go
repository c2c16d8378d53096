package badgerstore

import (
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

const syncEachWrite = os.O_SYNC

// FreeSpace is what a directory's file system has left for this user.
func FreeSpace(dir string) (bytes, inodes int64, err error) {
	var free uint64
	path, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	}
	return int64(free), math.MaxInt64, err
}

func occupied(file fs.FileInfo) int64 { return file.Size() }
