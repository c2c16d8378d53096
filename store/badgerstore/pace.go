package badgerstore

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A compaction splits into five goroutines that never block. With few cores a
// request then waits out their time slices at each of its steps, for 100 ms in
// all. Badger has no setting for it, but each of them logs after each table that
// it builds, and there it is made to wait its turn.
const (
	tableBuilt = "[%d] LOG Compact. Added %d keys. Skipped %d keys."
	// restPerKey, divided by the number of cores, leaves compaction about a quarter of them.
	restPerKey = 1200 * time.Nanosecond
)

// pace slows compaction down, unless something is waiting for it.
type pace struct {
	turn    sync.Mutex
	turns   int
	awaited atomic.Int32 // by a flush, or by Close
	behind  atomic.Bool  // level 0 is filling up, which would end in a stop to all writes
}

// Debugf is part of badger.Logger.
func (p *pace) Debugf(format string, args ...any) {
	if !strings.HasPrefix(format, tableBuilt) {
		return
	}
	added, _ := args[1].(uint64)
	skipped, _ := args[2].(uint64)
	p.turn.Lock()
	defer p.turn.Unlock()
	p.turns++
	if p.awaited.Load() == 0 && !p.behind.Load() {
		time.Sleep(restPerKey * time.Duration(added+skipped) / time.Duration(min(runtime.GOMAXPROCS(0), runtime.NumCPU())))
	}
}
