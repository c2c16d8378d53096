package lookup

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/halfway/halfway/store/writer"
)

// readStep is how many records one step reads: more than one batch can add.
const readStep = 3072

// build makes a run in steps. It reads the records of its range, and then writes its pages.
// Runs are only ever made in this way, so joining them, shrinking one and mending one are all the same.
type build struct {
	*run
	replaces []*run
	unread   uint64 // the records before this number are still to be read
	tables   [2][][]byte
	written  int // pages
}

func (x *Index) newBuild(first, end uint64, weight int64, replaces []*run) *build {
	x.lastID++
	pages := int(max(weight-1, 0)/pageEntries + 1)
	return &build{
		run:      &run{id: x.lastID, first: first, end: end, pages: pages},
		replaces: replaces, unread: end, tables: [2][][]byte{make([][]byte, pages), make([][]byte, pages)},
	}
}

func (d *build) step(b *writer.Batch, source Source) (done bool, err error) {
	if d.unread > d.first {
		if err := d.read(b, source); err != nil || d.unread > d.first {
			return false, err
		}
	}
	if d.built == 0 {
		return true, nil
	}
	if err := d.write(b); err != nil {
		return false, err
	}
	return d.written == d.pages, nil
}

func (d *build) read(b *writer.Batch, source Source) error {
	count := 0
	enter := func(kind int, name string, number uint64) {
		hash := xxhash.Sum64String(name)
		page := &d.tables[kind][d.pageOf(hash)]
		*page = d.appendEntry(*page, hash, number)
	}
	err := source(b, d.first, d.unread, readStep, func(names Names) {
		enter(idPages, names.ID, names.Number)
		for _, key := range names.Keys {
			enter(keyPages, key, names.Number)
		}
		d.built, d.live, d.unread, count = d.built+names.weight(), d.live+names.weight(), names.Number, count+1
	})
	if err == nil && count < readStep {
		d.unread = d.first
	}
	return err
}

// write stores one filter and its pages. The run is stored too, as incomplete, so that a restart removes them.
func (d *build) write(b *writer.Batch) error {
	end := min(d.written+filterPages, d.pages)
	ids, err := newFilter(d.tables[idPages][d.written:end])
	if err != nil {
		return err
	}
	if d.filters = append(d.filters, ids); ids != nil {
		var encoded bytes.Buffer
		_ = ids.Save(&encoded) // a Buffer takes every write
		b.Put(d.key(idFilters, d.written), encoded.Bytes())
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
