package memstore_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() store.Store {
		s := memstore.New()
		return func() store.Store {
			s = s.Reopen()
			return s
		}
	})
}

var (
	batch     = []store.Write{{Key: "a", Value: []byte("1")}}
	survivors = map[memstore.Stage][]byte{memstore.Before: nil, memstore.After: []byte("1")}
)

func TestFailedApplyIsKeptOnlyAfterItTookEffect(t *testing.T) {
	for stage, want := range survivors {
		s, broken := memstore.New(), errors.New("broken")
		s.SetHook(func(at memstore.Stage, _ []store.Write) error {
			if at == stage {
				return broken
			}
			return nil
		})
		require.ErrorIs(t, s.Apply(batch), broken)
		s.SetHook(nil)
		require.ErrorIs(t, s.Apply(batch), broken)
		require.Equal(t, want, storetest.Get(t, s.Reopen(), "a"))
	}
}

func TestCrashDuringHeldApply(t *testing.T) {
	for stage, want := range survivors {
		synctest.Test(t, func(t *testing.T) {
			s, release, result := memstore.New(), make(chan struct{}), make(chan error)
			s.SetHook(func(at memstore.Stage, _ []store.Write) error {
				if at == stage {
					<-release
				}
				return nil
			})
			go func() { result <- s.Apply(batch) }()
			synctest.Wait()
			require.Equal(t, want, storetest.Get(t, s, "a"))

			next := s.Reopen()
			close(release)
			require.ErrorIs(t, <-result, store.ErrClosed)
			require.Equal(t, want, storetest.Get(t, next, "a"))
		})
	}
}

func TestRepeatedKeyIsRefused(t *testing.T) {
	require.ErrorContains(t, memstore.New().Apply(append(batch, batch...)), "twice")
}
