package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

func TestTagsMeanWhatTheyDoInRocketMQ(t *testing.T) {
	tell(t, `
		publish paid shipped lost
		group all {"tags":["*"]}                 -> startedAt=1 tags=[]
		pull all                                 -> 1-3
		group some {"tags":["paid || shipped"]}  -> startedAt=1 tags=["paid" "shipped"]
		pull some                                -> 1-2
		group mixed {"tags":["paid"," * "]}      -> startedAt=1 tags=[]
		group tight {"tags":["a||b||","c d"]}    -> startedAt=1 tags=["a" "b" "c d"]
		group none {"tags":["a"," || "]}         -> refused tags[1]`)
}

func TestAPositionInTheFutureIsRefused(t *testing.T) {
	tell(t, `
		publish a a
		group billing
		seek billing 2000-01-01T01:00:00Z            -> refused from
		group other {"from":"2000-01-01T01:00:00Z"}  -> refused from
		pull billing                                 -> 1-2
		# A caller's clock may be a little ahead.
		seek billing 2000-01-01T00:00:01Z            -> lag=0 dead=0`)
}

func TestASeekKeepsRedrivenMessagesThatAreOlderThanTheLog(t *testing.T) {
	tell(t, `
		publish a*3000
		pull billing          -> 1-3000
		bury billing 1-3000
		wait 2m
		topic                 -> messages=0 unclaimed=0
		redrive billing
		seek billing earliest -> lag=3000 dead=0
		seek billing 1001     -> lag=2000 dead=0
		restart
		wait 2m
		pull billing          -> 1001-3000`)
}

func TestARedriveLosesNothingWhateverTheTagsHaveBecome(t *testing.T) {
	tell(t, `
		publish b a
		pull billing          -> 1-2
		bury billing 2
		group billing {"tags":["b"]}
		seek billing earliest
		redrive billing
		standings billing     -> waiting dead
		pull billing          -> 1
		redrive billing
		pull billing          -> 2`)
}

func TestAGroupStoredWithOnlyItsSettingsGoesOn(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.tell("publish a a a\n group old")
		// It started at offset 2, and took "*" for a tag, so it passed over that message too.
		settings := record.NewValue(0).Uint(s.topicID).Text("old").Text("2").Int(int64(retention)).Count(17).Bool(false).
			Count(1).Text("*").Count(1).Int(1)
		progress := record.NewValue(0).Int(3).Uint(4).Uint(3).Int(0).Count(0).Int(1).Int(2)
		require.NoError(t, s.do(func(b *writer.Batch) error {
			for prefix, value := range map[string][]byte{record.Group: settings, record.Progress: progress} {
				stored, err := b.Scan(prefix, store.PrefixEnd(prefix), 1)
				require.NoError(t, err)
				b.Put(stored[0].Key, value)
			}
			return nil
		}))
		s.tell(`
			restart
			pull old       -> 3
			ack old 3
			restart
			standings old  -> skipped skipped acked
			group old      -> startedAt=2 tags=[]`)
	})
}
