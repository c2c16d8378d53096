//go:build unix

package capacity

import (
	"math"
	"syscall"
)

// OpenFileLimit is how many descriptors the process may hold. Go has already
// raised the soft limit to the hard one.
func OpenFileLimit() (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32)), err
}
