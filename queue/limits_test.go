package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
)

func (s *story) limit(limits queue.Limits) {
	require.NoError(s.t, s.do(func(*writer.Batch) error { s.queue.Limits = limits; return nil }))
}

func TestOnlyNewGroupsAreRefusedOverTheLimit(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.tell("publish a \n group one \n group two \n group three \n restart")
		s.limit(queue.Limits{Topics: 1, Groups: 2})
		s.tell(`
			group four   -> refused group
			pull four    -> refused group
			pull three   -> 1
			group three {"paused":true}
			delete one
			delete two
			pull four    -> 1`)
	})
}

func TestEveryWayToMakeATopicMeetsTheLimit(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.limit(queue.Limits{Topics: 0, Groups: 1})
		s.tell(`
			topic {}     -> refused topic
			preview {}   -> refused topic
			group one    -> refused topic`)
		require.ErrorContains(t, s.do(func(b *writer.Batch) error {
			_, _, err := s.queue.Follow(b, topic)
			return err
		}), "the limit of 0 topics")
	})
}
