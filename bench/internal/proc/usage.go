package proc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Set is some processes, measured together. One that has ended counts as nothing.
type Set []procfs.Proc

// Family finds the given processes and their children. PostgreSQL has a child for each connection.
func Family(pids ...int) (Set, error) {
	all, err := procfs.AllProcs()
	return slices.DeleteFunc(Set(all), func(p procfs.Proc) bool {
		stat, err := p.Stat()
		return err != nil || !slices.Contains(pids, p.PID) && !slices.Contains(pids, stat.PPID)
	}), err
}

// Only finds the given processes.
func Only(pids ...int) (Set, error) {
	all, err := procfs.AllProcs()
	return slices.DeleteFunc(Set(all), func(p procfs.Proc) bool { return !slices.Contains(pids, p.PID) }), err
}

// CPUSeconds is their user and system time so far.
func (s Set) CPUSeconds() (total float64) {
	for _, p := range s {
		if stat, err := p.Stat(); err == nil {
			total += stat.CPUTime()
		}
	}
	return total
}

// AnonBytes is their RssAnon: resident memory that no file backs.
func (s Set) AnonBytes() (total float64) {
	for _, p := range s {
		if status, err := p.NewStatus(); err == nil {
			total += float64(status.RssAnon)
		}
	}
	return total
}

// DiskBytes is the space that the files under dir really take; a sparse file's length overstates it.
func DiskBytes(dir string) (total float64, err error) {
	err = eachFile(dir, func(path string) error {
		var stat syscall.Stat_t
		err := syscall.Stat(path, &stat)
		total += float64(stat.Blocks * 512)
		return err
	})
	return total, err
}

// Evict drops the files under dir from the page cache, so that the next reader goes to the disk.
func Evict(dir string) error {
	return eachFile(dir, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}

// eachFile overlooks files that a running server deletes meanwhile.
func eachFile(dir string, visit func(path string) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
