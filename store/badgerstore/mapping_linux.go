package badgerstore

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mappedFiles has a link for each mapped file, which is named after its addresses.
const mappedFiles = "/proc/self/map_files"

// mapping is where Badger has mapped a file that it writes.
//
// To sync a page that is mapped, Linux interrupts every other core, which took an eighth
// of a busy gateway's time. Pages that were released first cost one interrupt in all.
// They keep their content, in the page cache. So this only saves time, and may do nothing.
type mapping struct {
	path, link string
	start, end uintptr
}

func findMapping(file string) (m mapping) {
	m.path, _ = filepath.Abs(file)
	m.path, _ = filepath.EvalSymlinks(m.path)
	links, _ := os.ReadDir(mappedFiles)
	for _, link := range links {
		if m.link = filepath.Join(mappedFiles, link.Name()); m.exists() {
			if _, err := fmt.Sscanf(link.Name(), "%x-%x", &m.start, &m.end); err == nil {
				return m
			}
		}
	}
	return mapping{}
}

func (m mapping) exists() bool {
	path, err := os.Readlink(m.link)
	return err == nil && path == m.path
}

// release must not run during a write to the database, or its Close. Either may unmap
// the file, and releasing other memory at the same addresses would erase it.
func (m mapping) release() (released bool) {
	if !m.exists() {
		return false
	}
	_, _, errno := unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	return errno == 0
}
