package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/halfway/halfway/bench/internal/report"
)

const (
	manyTopics = 1000
	// diskTrialBytes ends the disk's trial early, so that a fast disk is not filled.
	diskTrialBytes = 4 << 30
)

var byteRate = report.Metric{Heading: "MiB/s", Spread: true}

// shapesSuite changes one thing at a time about the plainest load, on a new store.
func shapesSuite(s *site) error {
	plain := s.opts.shape(shortTime)
	plain.ids, plain.keys, plain.retention = false, false, 0
	spread, large := plain, plain
	spread.topics, large.bodyBytes = manyTopics, mebibyte

	topics := batchRow.trial(spread).variant(whole(manyTopics) + " topics")
	bodies := withByteRate(batchRow.trial(large).variant("bodies of 1 MiB"), large)
	disk := withByteRate(trial{"disk", "The disk: append 1 MiB, then `fdatasync`", func(s *site) (report.Figures, error) {
		return appendSynced(s, large)
	}}, large)
	var trials []trial
	if s.opts.allows(batchRow) {
		trials = append(trials, batchRow.trial(plain), topics, bodies, disk)
	}
	onDatabase := slices.DeleteFunc([]row{postgresBatchRow, postgresRow, forwardedRow}, func(r row) bool { return !s.opts.allows(r) })
	results, err := s.compare(loadTitle("On a new store, with generated ids", plain), append(trials, trialsOf(onDatabase, plain)...),
		[]report.Metric{inFlight, throughput, byteRate, latencyP50, latencyP99, serverCPU, serverMemory, generatorCPU})
	if err != nil {
		return err
	}
	printTargets(
		report.AtLeast(whole(manyTopics)+" topics / one, `/batch`", results.Ratio(topics.name, batchRow.name, throughput), 0.7),
		report.AtLeast("Bodies of 1 MiB, in bytes a second / the disk's synced rate", results.Ratio(bodies.name, disk.name, byteRate), 0.4),
		report.AtLeast("PostgreSQL store / Badger, `/batch`", results.Ratio(postgresBatchRow.name, batchRow.name, throughput), 0.7),
		report.AtLeast("Through a second gateway / direct, single calls", results.Ratio(forwardedRow.name, postgresRow.name, throughput), 0.75),
	)
	return nil
}

func withByteRate(t trial, sh shape) trial {
	return trial{t.name, t.title, func(s *site) (report.Figures, error) {
		figures, err := t.run(s)
		if err == nil {
			figures[byteRate] = figures[throughput] * float64(sh.bodyBytes) / mebibyte
		}
		return figures, err
	}}
}

// appendSynced writes bodies to a new file, and syncs each.
func appendSynced(s *site, sh shape) (_ report.Figures, err error) {
	file, err := os.Create(filepath.Join(s.dir, "appended"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	body := sh.appendBody(nil, 0)
	count, began := 0, now()
	for ; now()-began < sh.duration && count*len(body) < diskTrialBytes && s.ctx.Err() == nil; count++ {
		if _, err := file.Write(body); err != nil {
			return nil, err
		}
		if err := syscall.Fdatasync(int(file.Fd())); err != nil {
			return nil, err
		}
	}
	return report.Figures{throughput: float64(count) / (now() - began).Seconds()}, s.ctx.Err()
}
