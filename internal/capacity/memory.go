package capacity

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// softMemory is where garbage starts to be collected early. It keeps an overloaded
// gateway under the 512 MiB that the docs promise, in a container or not.
const softMemory = 256 << 20

// Up to roomyMemory, garbage may be half of what is live. Past it, only an eighth, at a cost in speed.
const roomyMemory = 384 << 20

// gcPercent is twice Go's default. Little is live beside what passes through, so collections would be frequent.
const gcPercent = 200

// LimitGarbage lets a small heap treble between collections, and keeps a large one from
// growing much, or past a container's limit. An operator's own GOGC and GOMEMLIMIT stand.
var LimitGarbage = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		ceiling, _ := memlimit.Set() // where it can read no container's limit, it returns no limit
		followLiveMemory(ceiling)
	}
})

// followLiveMemory runs after each collection. A fixed limit would make a
// gateway that needs more spend its time collecting.
func followLiveMemory(ceiling int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	// The limit also covers stacks and the runtime's own records, which would otherwise use up the room for garbage.
	live, overhead := bytes(0), bytes(1)-bytes(2)-bytes(3)-bytes(4)
	wanted := max(softMemory, min(live+live/2+overhead, roomyMemory), live+live/8+overhead)
	debug.SetMemoryLimit(min(wanted, ceiling))
	runtime.AddCleanup(new([32]byte), followLiveMemory, ceiling)
}
