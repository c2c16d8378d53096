package calls

import (
	"time"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
)

// A timer makes one call, and says how long it took.
type timer func() (time.Duration, error)

const leastRepeats = 3

// inTurn gives each timer's median in milliseconds, or NaN for a nil one. After a pass that does
// not count, they take turns at going first, until they have had their repeats or their time.
func inTurn(timers []timer, repeats int, limit time.Duration) (medians []float64, err error) {
	milliseconds := make([][]float64, len(timers))
	for pass, began := 0, load.Now(); pass <= leastRepeats || pass <= repeats && load.Now()-began < limit; pass++ {
		for turn := range timers {
			i := (pass + turn) % len(timers)
			if timers[i] == nil {
				continue
			}
			took, err := timers[i]()
			if err != nil {
				return nil, err
			}
			if pass > 0 {
				milliseconds[i] = append(milliseconds[i], took.Seconds()*1000)
			}
		}
	}
	for _, values := range milliseconds {
		medians = append(medians, report.Median(values))
	}
	return medians, nil
}
