package txn_test

import "testing"

// The URL is never dialled: a story answers its own checks.

func TestGapsDoubleAndThenTheHalfIsParkedAndHeals(t *testing.T) {
	tell(t, `
		producer default {"checkUrl":"http://127.0.0.1:9000","checkMax":5}
		always error
		half a
		wait 20s   -> a@6s a@18s
		restart
		wait 140s  -> a@42s a@1m30s a@2m30s
		show a     -> parked
		always commit
		wait 10m   -> a@3m30s
		show a     -> committed by check`)
}

func TestACheckThatTheGatewayRefusesBacksOffAndIsNotCounted(t *testing.T) {
	tell(t, `
		producer default {"checkUrl":"http://127.0.0.1:9000","checkMax":1,"onExhausted":"rollback"}
		always refused
		half a
		wait 220s  -> a@6s a@18s a@42s a@1m30s a@2m30s a@3m30s
		show a     -> pending
		always unknown
		wait 1m    -> a@4m30s
		show a     -> rolled_back by exhausted`)
}

func TestALateAnswerCannotUndoADecision(t *testing.T) {
	tell(t, `
		producer default {"checkUrl":"http://127.0.0.1:9000"}
		half a
		wait 7s  -> a@6s
		commit a
		answer a rollback
		show a   -> committed by producer, conflict
		wait 1h  ->`)
}

func TestARecheckWaitsForTheCallThatIsOut(t *testing.T) {
	tell(t, `
		producer default {"checkUrl":"http://127.0.0.1:9000"}
		half a
		wait 7s  -> a@6s
		recheck a
		wait 2s  ->
		answer a unknown
		wait 1s  -> a@9s`)
}

func TestRegisteringAURLRescuesOldHalves(t *testing.T) {
	tell(t, `
		always rollback
		half a
		wait 1h  ->
		show a   -> pending
		producer default {"checkUrl":"http://127.0.0.1:9000"}
		wait 1s  -> a@1h0m0s
		show a   -> rolled_back by check`)
}
