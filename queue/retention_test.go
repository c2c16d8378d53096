package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
)

func TestABacklogOutlivesAFirstGroupThatPassesOverIt(t *testing.T) {
	for _, settings := range []string{`{"from":"latest"}`, `{"tags":["rare"]}`} {
		tell(t, `
			publish a*5
			wait 2m
			group probe `+settings+`
			wait 2m
			restart
			wait 2m
			topic           -> messages=5 unclaimed=5
			pull billing    -> 1-5
			ack billing 1-5
			wait 2s
			topic           -> messages=0 unclaimed=0
			group late      -> startedAt=6 tags=[]`)
	}
}

func TestEachMessageOfABacklogIsClaimedOnItsOwn(t *testing.T) {
	tell(t, `
		publish a b a b
		group one {"tags":["a"]}
		pull one        -> 1 3
		ack one 1
		bury one 3
		restart
		wait 2m
		topic           -> messages=3 unclaimed=2
		group two {"tags":["b"]} -> startedAt=2 tags=["b"]
		pull two        -> 2 4
		ack two 4 2
		wait 2s
		topic           -> messages=0 unclaimed=0
		history         -> 0`)
}

func TestATopicsOwnLimitsRemoveItsBacklog(t *testing.T) {
	tell(t, `
		publish a*5
		group probe {"from":"latest"}
		wait 2m
		topic {"maxBytes":300}
		wait 2s
		topic           -> messages=3 unclaimed=3
		topic {"retention":"1h"}
		wait 57m
		topic           -> messages=3 unclaimed=3
		wait 2m
		topic           -> messages=0 unclaimed=0`)
}

func TestATopicThatLosesItsLastGroupHasABacklogAgain(t *testing.T) {
	tell(t, `
		group old
		publish a
		pull old        -> 1
		ack old 1
		delete old
		publish a a
		group probe {"from":"latest"}
		wait 2m
		topic           -> messages=2 unclaimed=2`)
}

func TestAPreviewCountsWhatWouldGoAndChangesNothing(t *testing.T) {
	tell(t, `
		preview {"maxBytes":1}     -> messages=0 bytes=0
		topic                      -> refused
		publish a*2000
		wait 10s
		preview                    -> messages=0 bytes=0
		preview {"maxBytes":500}   -> messages=1995 bytes=199500
		pull billing 1500          -> 1-1500
		bury billing 1-1200
		ack billing 1201-1500
		# Dead letters stay, and so does what the group owes.
		preview {"retention":"5s"} -> messages=300 bytes=30000
		preview {"retention":"1h"} -> messages=0 bytes=0
		wait 2s
		topic                      -> messages=2000 unclaimed=500`)
}

func TestRetentionGoesOnOnceTheLastGroupLetsGo(t *testing.T) {
	for _, lettingGo := range []string{
		"pull slow \n ack slow 1-3", "seek slow latest", "delete slow", `group slow {"tags":["b"]}`,
		"pull slow \n wait 2s \n bury slow 1-3", "restart \n wait 5s \n delete slow", `group slow {"tags":["b"],"paused":true}`,
	} {
		tell(t, `
			group quick
			group slow
			publish a*3
			pull quick      -> 1-3
			ack quick 1-3
			wait 1h
			topic           -> messages=3 unclaimed=0
			`+lettingGo+`
			wait 2s
			topic           -> messages=0 unclaimed=0`)
	}
}

func TestRetentionReadsLittleMoreThanItRemoves(t *testing.T) {
	disk := &meteredStore{Store: memstore.New()}
	withStory(t, disk, func(s *story) {
		s.tell(`topic {"retention":"1m"}`)
		for range 1500 {
			s.tell("publish a \n wait 33ms")
		}
		s.tell("wait 2m \n topic -> messages=0 unclaimed=0")
		assert.Less(t, disk.read(&disk.total), 4*1500)
	})
}

func TestRetentionGoesOnAfterAMessageFromAClockThatWasYearsBehind(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.tell(`
			topic {"retention":"1m"}
			publish a
			wait 2m`)
		require.NoError(t, s.do(func(b *writer.Batch) error {
			s.queue.Append(b, topic, queue.Entry{JoinedAt: b.Ago(15 * 365 * 24 * time.Hour)})
			s.queue.Append(b, topic, queue.Entry{JoinedAt: b.Ago(10 * time.Second)})
			return nil
		}))
		s.tell("wait 2m \n topic -> messages=0 unclaimed=0")
	})
}
