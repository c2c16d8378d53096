package peers

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// diskTrialBytes ends the disk's trial early, so that a fast disk is not filled.
const diskTrialBytes = 4 << 30

// AppendSynced writes bodies to a new file, and syncs each.
func AppendSynced(s *site.Site, sh load.Shape) (_ report.Figures, err error) {
	file, err := os.Create(filepath.Join(s.Dir, "appended"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	body := sh.AppendBody(nil, 0)
	count, began := 0, load.Now()
	for ; load.Now()-began < sh.Duration && count*len(body) < diskTrialBytes && s.Ctx.Err() == nil; count++ {
		if _, err := file.Write(body); err != nil {
			return nil, err
		}
		if err := syscall.Fdatasync(int(file.Fd())); err != nil {
			return nil, err
		}
	}
	return report.Figures{load.Throughput: float64(count) / (load.Now() - began).Seconds()}, s.Ctx.Err()
}
