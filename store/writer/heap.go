package writer

import "container/heap"

// Slot is embedded by whatever a Heap holds. It is in at most one heap at a time.
type Slot struct {
	At       int64 // what the heap orders by, least first
	position int   // index + 1, so that zero means in no heap
}

func (s *Slot) slot() *Slot { return s }

// Queued reports whether the slot is in a heap.
func (s *Slot) Queued() bool { return s.position != 0 }

type slotted interface{ slot() *Slot }

// Heap is a priority queue whose members can be moved and removed.
type Heap[T slotted] struct{ members members[T] }

// Len counts the members.
func (h *Heap[T]) Len() int { return len(h.members) }

// First is the member with the least At. The heap must not be empty.
func (h *Heap[T]) First() T { return h.members[0] }

// Due reports whether any member's At has come.
func (h *Heap[T]) Due(now int64) bool { return h.Next() <= now }

// Next is the least At, or Never.
func (h *Heap[T]) Next() int64 {
	if h.Len() == 0 {
		return Never
	}
	return h.First().slot().At
}

// All lists the members in no order. The slice is valid until the heap changes.
func (h *Heap[T]) All() []T { return h.members }

// Set adds a member, or moves one that this heap holds.
func (h *Heap[T]) Set(member T, at int64) {
	slot := member.slot()
	slot.At = at
	if slot.Queued() {
		heap.Fix(&h.members, slot.position-1)
	} else {
		heap.Push(&h.members, member)
	}
}

// Remove takes out a member of this heap, and ignores one that is in none.
func (h *Heap[T]) Remove(member T) {
	if slot := member.slot(); slot.Queued() {
		heap.Remove(&h.members, slot.position-1)
	}
}

// Pop removes and returns First.
func (h *Heap[T]) Pop() T {
	first := h.First()
	h.Remove(first)
	return first
}

type members[T slotted] []T

func (m members[T]) Len() int           { return len(m) }
func (m members[T]) Less(i, j int) bool { return m[i].slot().At < m[j].slot().At }

func (m members[T]) Swap(i, j int) {
	m[i], m[j] = m[j], m[i]
	m[i].slot().position, m[j].slot().position = i+1, j+1
}

func (m *members[T]) Push(member any) {
	*m = append(*m, member.(T))
	member.(T).slot().position = len(*m)
}

func (m *members[T]) Pop() any {
	last := len(*m) - 1
	member := (*m)[last]
	member.slot().position = 0
	clear((*m)[last:])
	*m = (*m)[:last]
	return member
}
