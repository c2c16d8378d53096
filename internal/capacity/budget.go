package capacity

import (
	"context"
	"slices"
	"sync"
)

// Caller is who draws on a budget: a token or a producer, in a namespace.
type Caller struct {
	Namespace, Name string
	// Groups sets a token's work in consumer groups apart, as a caller of its own.
	Groups bool
}

type callerKey struct{}

// WithCaller says on whose behalf work under the context is done.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the context's caller, or else the zero one.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Budget shares an amount, of bytes or of calls, between namespaces and their callers.
//
// What a slow peer holds cannot be taken back, so taking turns is not enough:
// some must always be left for whoever comes next. A namespace must leave a part
// of what the other namespaces leave, and a caller a part of what the other
// callers leave of that. One that holds nothing yet may take all that is left to
// it, so that a single large request is not shut out.
type Budget struct {
	namespaceLeaves, callerLeaves int64 // each leaves 1/n to the others

	mutex       sync.Mutex
	total       int64
	used        int64
	byNamespace map[string]int64
	byCaller    map[Caller]int64
	lines       []*line // in the order of their turns
}

// line holds one caller's waiting requests, oldest first. It is never empty.
type line struct {
	caller  Caller
	waiters []*waiter
}

type waiter struct {
	amount  int64
	granted chan struct{}
}

// NewBudget makes a budget of which a namespace leaves a quarter, and a caller a
// third, so that a lone caller gets half. No one request may ask for more than the total.
func NewBudget(total int64) *Budget { return newBudget(total, 4, 3) }

func newBudget(total, namespaceLeaves, callerLeaves int64) *Budget {
	return &Budget{
		total: total, namespaceLeaves: namespaceLeaves, callerLeaves: callerLeaves,
		byNamespace: map[string]int64{}, byCaller: map[Caller]int64{},
	}
}

func (b *Budget) resize(total int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.total = total
	b.grant()
}

// room is how much more the caller may take now.
func (b *Budget) room(caller Caller) int64 {
	room := b.total - b.used
	if held := b.byNamespace[caller.Namespace]; held > 0 {
		room = (room+held)*(b.namespaceLeaves-1)/b.namespaceLeaves - held
	}
	if held := b.byCaller[caller]; held > 0 {
		room = (room+held)*(b.callerLeaves-1)/b.callerLeaves - held
	}
	return max(room, 0)
}

func (b *Budget) add(caller Caller, amount int64) {
	b.used += amount
	addOrDelete(b.byNamespace, caller.Namespace, amount)
	addOrDelete(b.byCaller, caller, amount)
}

func addOrDelete[K comparable](held map[K]int64, key K, amount int64) {
	if sum := held[key] + amount; sum == 0 {
		delete(held, key)
	} else {
		held[key] = sum
	}
}

func (b *Budget) lineOf(caller Caller) int {
	return slices.IndexFunc(b.lines, func(l *line) bool { return l.caller == caller })
}

// TakeUpTo takes as much of an amount as the caller has room for, without waiting.
func (b *Budget) TakeUpTo(caller Caller, amount int64) (taken int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	taken = min(amount, b.room(caller))
	b.add(caller, taken)
	return taken
}

// TryTake takes a whole amount if that needs no wait.
func (b *Budget) TryTake(caller Caller, amount int64) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.tryTake(caller, amount)
}

func (b *Budget) tryTake(caller Caller, amount int64) bool {
	if amount > b.room(caller) || b.lineOf(caller) >= 0 {
		return false
	}
	b.add(caller, amount)
	return true
}

// Take waits for an amount, behind the caller's earlier requests and nobody else's.
func (b *Budget) Take(ctx context.Context, caller Caller, amount int64) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.tryTake(caller, amount) {
		return nil
	}
	at := b.lineOf(caller)
	if at < 0 {
		at, b.lines = len(b.lines), append(b.lines, &line{caller: caller})
	}
	l, w := b.lines[at], &waiter{amount: amount, granted: make(chan struct{})}
	l.waiters = append(l.waiters, w)

	b.mutex.Unlock()
	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	b.mutex.Lock()

	select {
	case <-w.granted:
		return nil
	default:
	}
	if l.waiters = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w }); len(l.waiters) == 0 {
		b.lines = slices.DeleteFunc(b.lines, func(other *line) bool { return other == l })
	}
	b.grant() // a smaller request may have waited behind this one
	return ctx.Err()
}

// Release gives back an amount that the caller took.
func (b *Budget) Release(caller Caller, amount int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.add(caller, -amount)
	b.grant()
}

// grant serves the waiting callers that have room. Each one served goes to the back.
func (b *Budget) grant() {
	for i := 0; i < len(b.lines); {
		l := b.lines[i]
		next := l.waiters[0]
		if next.amount > b.room(l.caller) {
			i++
			continue
		}
		b.add(l.caller, next.amount)
		close(next.granted)
		b.lines = slices.Delete(b.lines, i, i+1)
		if l.waiters = l.waiters[1:]; len(l.waiters) > 0 {
			b.lines = append(b.lines, l)
		}
	}
}
