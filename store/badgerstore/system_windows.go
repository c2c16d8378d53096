package badgerstore

import (
	"io/fs"
	"math"

	"golang.org/x/sys/windows"
)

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

// Windows has no limit on file size, and no way to sync a directory.
func checkFileSizeLimit() error  { return nil }
func syncDirectory(string) error { return nil }
