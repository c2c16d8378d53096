package capacity

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// softMemory is where garbage starts to be collected early. The runtime
// overshoots a little, and the process has memory beside the heap.
const softMemory = 280 << 20

// LimitGarbage keeps the process's heap from doubling between collections once
// it is large. An operator's own GOMEMLIMIT stands.
var LimitGarbage = sync.OnceFunc(func() {
	if os.Getenv("GOMEMLIMIT") == "" {
		followLiveMemory(struct{}{})
	}
})

// followLiveMemory runs after each collection. A fixed limit would make a
// gateway that needs more spend its time collecting.
func followLiveMemory(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	live := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	debug.SetMemoryLimit(max(softMemory, live+live/8))
	runtime.AddCleanup(new([32]byte), followLiveMemory, struct{}{})
}
