package lookup

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/FastFilter/xorfilter"
	"github.com/cespare/xxhash/v2"

	"github.com/halfway/halfway/store/writer"
)

// readStep is how many records one step reads: more than one batch can add.
const readStep = 3072

// build makes a run in steps. It gathers the entries of its range, and writes them a part at a time.
// It copies them, from memory or from other runs, if most of their records are left. Otherwise, and
// to mend a run, it reads the records, which costs far more and leaves out what has gone.
type build struct {
	*run
	replaces []*run
	copying  bool   // the entries of the runs that it replaces
	unread   uint64 // the records before this number are still to be read
	tables   [2][][]byte
	written  int // pages
	scratch  xorfilter.BinaryFuseBuilder
}

func worthCopying(live, built int64) bool { return live*4 > built*3 }

// newBuild starts one that reads records.
func (x *Index) newBuild(first, end uint64, weight int64, replaces []*run) *build {
	x.lastID++
	pages := int(max(weight-1, 0)/pageEntries + 1)
	return &build{
		run:      &run{id: x.lastID, first: first, end: end, pages: pages},
		replaces: replaces, unread: end, tables: [2][][]byte{make([][]byte, pages), make([][]byte, pages)},
	}
}

func (x *Index) newFlush(names *recent, end uint64) *build {
	d := x.newBuild(names.first, end, names.weight, nil)
	if !worthCopying(names.live, names.weight) {
		return d
	}
	d.unread, d.ids, d.built, d.live = d.first, len(names.ids)+len(names.replaced), names.weight, names.live
	for hash, number := range names.ids {
		d.enter(idPages, hash, number)
	}
	for _, p := range names.replaced {
		d.enter(idPages, p.hash, p.number)
	}
	slices.SortFunc(names.keys, func(a, b posting) int { return cmp.Compare(b.number, a.number) })
	for _, p := range names.keys {
		d.enter(keyPages, p.hash, p.number)
	}
	return d
}

func (x *Index) newMerge(runs []*run) *build {
	first, end, live := runs[0].first, runs[len(runs)-1].end, liveIn(runs)
	ids, built := 0, int64(0)
	for _, r := range runs {
		ids, built = ids+r.ids, built+r.built
	}
	if !worthCopying(live, built) || built > largestRun || slices.ContainsFunc(runs, (*run).needsRebuild) {
		return x.newBuild(first, end, live, runs)
	}
	d := x.newBuild(first, end, built, runs)
	d.copying, d.unread, d.ids, d.built, d.live = true, first, ids, built, live
	return d
}

// enter must get the keys of newer records first.
func (d *build) enter(kind int, hash, number uint64) {
	page := &d.tables[kind][d.pageOf(hash)]
	if *page == nil && kind == idPages { // ids spread evenly, so this saves growing it
		*page = make([]byte, 0, d.ids/d.pages*entryBytes*9/8)
	}
	*page = binary.LittleEndian.AppendUint64(*page, d.keptOf(hash)|(number-d.first))
}

func (d *build) step(b *writer.Batch, source Source) (done bool, err error) {
	if d.unread > d.first {
		if err := d.readRecords(b, source); err != nil || d.unread > d.first {
			return false, err
		}
	}
	if d.built == 0 {
		return true, nil
	}
	if d.copying {
		for kind := range d.tables {
			if err := d.copyPart(b, kind); err != nil {
				return false, err
			}
		}
	}
	if err := d.writePart(b); err != nil {
		return false, err
	}
	return d.written == d.pages, nil
}

func (d *build) readRecords(b *writer.Batch, source Source) error {
	count := 0
	err := source(b, d.first, d.unread, readStep, func(names Names) {
		d.enter(idPages, xxhash.Sum64String(names.ID), names.Number)
		for _, key := range names.Keys {
			d.enter(keyPages, xxhash.Sum64String(key), names.Number)
		}
		d.built, d.live, d.unread, count = d.built+names.weight(), d.live+names.weight(), names.Number, count+1
	})
	if d.ids += count; err == nil && count < readStep {
		d.unread = d.first
	}
	return err
}

// copyPart gathers the entries of the next part. Every run's pages are in order of their hashes, so it needs only a few of each.
func (d *build) copyPart(b *writer.Batch, kind int) error {
	first, end := d.written, d.partEnd(d.written)
	var keys []string
	var owners []*run
	for _, r := range slices.Backward(d.replaces) {
		for page := first * r.pages / d.pages; page*d.pages < end*r.pages; page++ {
			keys, owners = append(keys, r.key(kind, page)), append(owners, r)
		}
	}
	pages, err := b.Get(keys...)
	for i, page := range pages {
		for hash, number := range owners[i].entries(page) {
			if to := d.pageOf(hash); first <= to && to < end {
				d.enter(kind, hash, number)
			}
		}
	}
	return err
}

// writePart stores one part of the filter, and its pages. The run is stored too, as incomplete, so that a restart removes them.
func (d *build) writePart(b *writer.Batch) error {
	if d.written == 0 {
		d.filter = d.emptyFilter()
	}
	end := d.partEnd(d.written)
	part, err := d.addFilterPart(&d.scratch, d.written, d.tables[idPages][d.written:end])
	if err != nil {
		return err
	}
	if part != nil {
		b.Put(d.key(idFilters, d.written), part)
	}
	for ; d.written < end; d.written++ {
		for kind, table := range d.tables {
			if page := table[d.written]; page != nil {
				b.Put(d.key(kind, d.written), page)
				table[d.written] = nil
			}
		}
	}
	d.save(b)
	return nil
}
