package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
)

// holdJudgements leaves the requests of filtered groups for the test to answer.
func (s *story) holdJudgements() chan *queue.Judgement {
	requests := make(chan *queue.Judgement, 10)
	require.NoError(s.t, s.do(func(*writer.Batch) error {
		s.queue.Judge = func(j *queue.Judgement) { requests <- j }
		return nil
	}))
	return requests
}

func (s *story) answer(j *queue.Judgement, matches ...bool) {
	for _, match := range matches {
		j.Add(queue.Verdict{Matches: match})
	}
	require.NoError(s.t, s.do(func(b *writer.Batch) error { s.queue.Judged(b, j); return nil }))
}

func TestAMemberDoesNotWaitForItsGroupsTurnAmongTheIdle(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		requests := s.holdJudgements()
		s.tell("publish a a\ngroup g {\"filter\":\"true\"}")
		idle := <-requests
		require.True(t, idle.Idle)

		s.tell("pull g -> nothing")
		urgent := <-requests
		require.False(t, urgent.Idle)
		require.True(t, idle.Complete(), "it was withdrawn")
		s.answer(urgent, false, true)
		s.tell("pull g -> 2\nstandings g -> skipped in_flight")
	})
}

func TestVerdictsFromBeforeAChangeAreIgnored(t *testing.T) {
	for _, change := range []string{`group g {"filter":"1 == 1"}`, `group g {"filter":"true","tags":["a"]}`, "seek g 1", "delete g\ngroup g {\"filter\":\"true\"}"} {
		withStory(t, memstore.New(), func(s *story) {
			requests := s.holdJudgements()
			s.tell("publish a a\ngroup g {\"filter\":\"true\"}\n" + change)
			s.answer(<-requests, false, false)
			s.answer(<-requests, true, true)
			s.tell("pull g -> 1-2")
		})
	}
}
