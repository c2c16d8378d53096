package engine

import (
	"errors"
	"slices"
	"sort"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// merge writes a new version of the tree. It copies each page that changes, with
// the path to it, and keeps count of the bytes that live in each segment.
type merge struct {
	engine  *Engine
	out     *checkpointWriter
	victims []uint32 // the segments to empty
	*mergeBuffers
}

// mergeBuffers stay allocated while the engine is busy. Checkpoints would otherwise be the largest source of garbage.
type mergeBuffers struct {
	changes []entry
	oldLeaf []entry
	runs    [tallestPage + 1][]entry // by the height of the branch that is gathering them
	encoded record.Value
	block   []byte
}

// forget clears the entries, which would keep old batches in memory.
func (b *mergeBuffers) forget() {
	clear(b.changes)
	clear(b.oldLeaf[:cap(b.oldLeaf)])
	for _, run := range b.runs {
		clear(run[:cap(run)])
	}
	if cap(b.block) > keptBufferBytes {
		b.block = nil
	}
}

// tree returns the new root. The changes are in key order.
func (m *merge) tree(root pointer, changes []entry) (pointer, error) {
	if len(changes) == 0 && len(m.victims) == 0 {
		return root, nil
	}
	top := &page{}
	if root.isSet() {
		pages, err := m.engine.pages(root)
		if err != nil {
			return root, err
		}
		top = pages[0]
		m.count(root, -1)
	}
	entries, err := m.page(nil, top, changes)
	for height := top.height; err == nil && len(entries) > 0; height++ {
		if height > 0 && len(entries) == 1 {
			return entries[0].at, nil
		}
		entries, err = m.writePages(nil, height, entries, 0)
	}
	return pointer{}, err
}

// page appends the entries that a page has once the changes are made. They may be too many for one page.
func (m *merge) page(out []entry, p *page, changes []entry) ([]entry, error) {
	if p.height == 0 {
		m.oldLeaf = p.appendEntries(m.oldLeaf[:0], 0, p.len())
		return m.leaf(out, m.oldLeaf, changes)
	}
	branches := p.appendEntries(nil, 0, p.len())
	shares := make([][]entry, len(branches))
	for len(changes) > 0 {
		child, count := p.childFor(changes[0].key), len(changes)
		if child+1 < len(branches) {
			count = sort.Search(count, func(i int) bool { return changes[i].key >= branches[child+1].key })
		}
		shares[child], changes = changes[:count], changes[count:]
	}
	children, err := m.childrenToRewrite(branches, shares)
	// Neighbours that both change are split anew together, which also joins those that have shrunk.
	run, changed := m.runs[p.height][:0], 0
	defer func() { m.runs[p.height] = run }()
	for i := 0; i < len(children) && err == nil; i++ {
		if children[i] == nil {
			out = append(out, branches[i])
			continue
		}
		m.count(branches[i].at, -1)
		changed += min(len(shares[i]), 1)
		if run, err = m.page(run, children[i], shares[i]); err == nil && (i+1 == len(children) || children[i+1] == nil) {
			out, err = m.writePages(out, p.height-1, run, changed)
			run, changed = run[:0], 0
		}
	}
	return out, err
}

// childrenToRewrite reads the children that have changes or may lead into a victim. The others are nil.
func (m *merge) childrenToRewrite(branches []entry, shares [][]entry) ([]*page, error) {
	var indexes []int
	var pointers []pointer
	for i := range branches {
		if child := &branches[i]; len(shares[i]) > 0 || m.mayLeadToVictim(child) {
			indexes, pointers = append(indexes, i), append(pointers, child.at)
		}
	}
	pages, damage, err := readSound(pointers, m.engine.pages)
	if err != nil {
		return nil, err
	}
	children := make([]*page, len(branches))
	for n, i := range indexes {
		switch child := pages[n]; {
		case len(shares[i]) > 0 && child == nil:
			return nil, damage
		case len(shares[i]) > 0, child != nil && (m.inVictim(branches[i].at) || m.anyLeadsToVictim(child)):
			children[i] = child
		}
	}
	m.noteDamage(damage)
	return children, nil
}

// readSound reads all of the pointers at once, and after damage one at a time,
// leaving a zero for each that is damaged.
func readSound[T any](pointers []pointer, read func(...pointer) ([]T, error)) (found []T, damage, err error) {
	if found, err = read(pointers...); !errors.Is(err, store.ErrCorrupt) {
		return found, nil, err
	}
	found = make([]T, len(pointers))
	for i, at := range pointers {
		if one, err := read(at); errors.Is(err, store.ErrCorrupt) {
			damage = err
		} else if err != nil {
			return nil, nil, err
		} else {
			found[i] = one[0]
		}
	}
	return found, damage, nil
}

func (m *merge) noteDamage(damage error) {
	if damage != nil {
		m.engine.Log.Error("damaged data stays where it is, and keeps its segment on the disk", "error", damage)
	}
}

func (m *merge) inVictim(at pointer) bool { return slices.Contains(m.victims, at.Segment) }

func (m *merge) mayLeadToVictim(e *entry) bool {
	return slices.ContainsFunc(m.victims, func(victim uint32) bool {
		return victim == e.at.Segment || e.below.first <= victim && victim <= e.below.last
	})
}

func (m *merge) anyLeadsToVictim(p *page) bool {
	return slices.ContainsFunc(p.appendEntries(nil, 0, p.len()), func(e entry) bool { return m.mayLeadToVictim(&e) })
}

func (m *merge) leaf(out, old, changes []entry) ([]entry, error) {
	start := len(out)
	for _, change := range changes {
		for ; len(old) > 0 && old[0].key < change.key; old = old[1:] {
			out = append(out, old[0])
		}
		if len(old) > 0 && old[0].key == change.key {
			m.count(old[0].at, -1)
			old = old[1:]
		}
		if !change.deleted() {
			m.count(change.at, 1)
			out = append(out, change)
		}
	}
	out = append(out, old...)
	return out, m.moveValues(out[start:])
}

// moveValues copies the long values that lie in a victim. They keep their checksums.
func (m *merge) moveValues(entries []entry) error {
	var moving []*entry
	var pointers []pointer
	for i := 0; i < len(entries) && len(m.victims) > 0; i++ {
		if m.inVictim(entries[i].at) {
			moving, pointers = append(moving, &entries[i]), append(pointers, entries[i].at)
		}
	}
	values, damage, err := readSound(pointers, m.engine.follow)
	m.noteDamage(damage)
	for i := 0; i < len(values) && err == nil; i++ {
		if values[i] != nil {
			m.count(moving[i].at, -1)
			moving[i].at, err = m.out.write(values[i], moving[i].at.sum)
			m.count(moving[i].at, 1)
		}
	}
	return err
}

// writePages splits entries into pages of equal size, and appends the entries that lead to those.
// Changed counts the old pages among them that had a change.
func (m *merge) writePages(out []entry, height int, entries []entry, changed int) ([]entry, error) {
	left, most := 0, pageBytes
	for i := range entries {
		left += entries[i].size()
	}
	if height == 0 && left < changed*2*pageBytes {
		most = smallLeafBytes
	}
	for len(entries) > 0 {
		parent := entry{key: entries[0].key}
		count, size, goal := 0, 0, left/(left/most+1)
		for ; count < len(entries) && size < goal; count++ {
			line := &entries[count]
			size += line.size()
			parent.below.include(line.at.Segment, line.at.Segment)
			parent.below.include(line.below.first, line.below.last)
		}
		m.encoded = encodePage(m.encoded[:0], height, entries[:count])
		var err error
		if parent.at, err = m.out.write(m.encoded, checksum(m.encoded)); err != nil {
			return nil, err
		}
		m.count(parent.at, 1)
		out, entries, left = append(out, parent), entries[count:], left-size
	}
	return out, nil
}

// count adds what a pointer leads to, or with -1 subtracts it, from the live bytes of its segment.
func (m *merge) count(at pointer, sign int64) {
	if at.isSet() {
		m.engine.usageOf(at.Segment).live += sign * int64(at.Length)
	}
}
