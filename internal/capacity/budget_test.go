package capacity

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

var (
	greedy    = Caller{Namespace: "shop", Name: "greedy"}
	colleague = Caller{Namespace: "shop", Name: "colleague"}
	neighbour = Caller{Namespace: "bank", Name: "neighbour"}
)

func fill(b *Budget, caller Caller) (held int64) {
	for b.TryTake(caller, 1) {
		held++
	}
	return held
}

func TestNoCallerOrNamespaceTakesTheWholeBudget(t *testing.T) {
	b := NewBudget(1200)
	require.EqualValues(t, 600, fill(b, greedy))
	require.EqualValues(t, 200, fill(b, colleague))
	for i := range 1000 {
		fill(b, Caller{Namespace: "shop", Name: strconv.Itoa(i)})
	}
	require.EqualValues(t, 300, b.TakeUpTo(neighbour, 1200), "however many tokens a namespace makes")
	require.EqualValues(t, 1, fill(NewBudget(2), greedy), "however small the budget")
}

func TestAWaitingCallerHoldsUpOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, served := NewBudget(32), make(chan int64, 3)
		require.True(t, b.TryTake(greedy, 16))
		impatient, giveUp := context.WithCancel(t.Context())
		for _, amount := range []int64{20, 4, 2} {
			ctx := t.Context()
			if amount == 20 {
				ctx = impatient
			}
			go func() {
				if b.Take(ctx, greedy, amount) == nil {
					served <- amount
				}
			}()
			synctest.Wait()
		}
		require.NoError(t, b.Take(t.Context(), neighbour, 8))
		b.Release(neighbour, 8)

		b.Release(greedy, 4)
		synctest.Wait()
		require.Empty(t, served, "a caller's own requests keep their order")
		giveUp()
		require.EqualValues(t, 4, <-served)
		b.Release(greedy, 16)
		require.EqualValues(t, 2, <-served)
		b.Release(greedy, 2)
		require.Empty(t, b.byCaller)
		require.Empty(t, b.byNamespace)
		require.Empty(t, b.lines)
	})
}

func TestCallersTakeTurnsAtTheLastOfABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, served := NewBudget(1), make(chan Caller)
		require.True(t, b.TryTake(greedy, 1))
		for _, caller := range []Caller{greedy, greedy, greedy, neighbour} {
			go func() {
				_ = b.Take(t.Context(), caller, 1)
				served <- caller
				b.Release(caller, 1)
			}()
			synctest.Wait()
		}
		b.Release(greedy, 1)
		require.Equal(t, []Caller{greedy, neighbour, greedy, greedy}, []Caller{<-served, <-served, <-served, <-served})
	})
}
