package capacity

import (
	"os"
	"runtime"
)

// syncers is how many goroutines may spend their time waiting for the disk: the
// journal's and Badger's. Go is slow to hand on the processor of one that waits.
const syncers = 2

// SpareProcessors keeps the cores busy while the store syncs. An operator's own
// GOMAXPROCS stands, and so does one that Go has lowered to a container's quota.
func SpareProcessors() {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == runtime.NumCPU() {
		runtime.GOMAXPROCS(runtime.NumCPU() + syncers)
	}
}
