package queue_test

import "testing"

func TestStandingsOutlastAChangeOfTags(t *testing.T) {
	tell(t, `
		group billing {"tags":["a"]}
		publish a b
		pull billing      -> 1
		ack billing 1
		group billing {"tags":["b"]}
		publish a b
		pull billing      -> 4
		ack billing 4
		restart
		standings billing -> acked skipped skipped acked`)
}

func TestStandingsOutlastSeeks(t *testing.T) {
	tell(t, `
		publish a*5
		pull billing 4        -> 1-4
		ack billing 2 4
		seek billing latest
		standings billing     -> skipped acked skipped acked skipped
		seek billing earliest
		standings billing     -> waiting waiting waiting waiting waiting
		pull billing 2        -> 1-2
		ack billing 1
		seek billing latest
		restart
		standings billing     -> acked acked skipped acked skipped`)
}

func TestADeletedDeadLetterIsDiscardedUntilItIsAcked(t *testing.T) {
	tell(t, `
		publish a*3
		pull billing          -> 1-3
		bury billing 1 2
		ack billing 3
		standings billing     -> dead dead acked
		discard billing
		standings billing     -> discarded discarded acked
		seek billing 2
		pull billing          -> 2-3
		restart
		ack billing 2
		standings billing     -> discarded acked waiting`)
}

func TestHistoryTakesNoSpaceForAcksAndGoesWithItsMessages(t *testing.T) {
	tell(t, `
		group billing {"tags":["a"]}
		publish a*3000 b*3000 a*3000
		pull billing          -> 1-3000 6001-9000
		ack billing 1-3000 6001-8998
		bury billing 8999
		history               -> 1
		discard billing
		seek billing latest
		history               -> 3
		wait 2m
		history               -> 0`)
}

func TestHistoryStaysForAMessageThatAnotherGroupKeeps(t *testing.T) {
	tell(t, `
		publish a a
		pull billing          -> 1-2
		pull stock            -> 1-2
		ack billing 1
		bury billing 2
		bury stock 1 2
		discard billing
		seek billing latest
		wait 5m
		topic                 -> messages=0 unclaimed=0
		standings billing     -> acked discarded
		discard stock
		wait 5s
		history               -> 0`)
}
