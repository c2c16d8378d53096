package txn_test

import "testing"

func TestTheFirstDecisionIsFinal(t *testing.T) {
	tell(t, `
		half a      -> new, pending
		unknown a   -> pending
		commit a    -> committed by producer
		restart
		commit a    -> committed by producer
		half a      -> committed by producer
		log         -> 1
		rollback a  -> already_decided committed
		show a      -> committed by producer, conflict
		repair a    -> not_repairable committed
		dismiss a
		show a      -> committed by producer
		commit b    -> tx_not_found`)
}

func TestAConflictIsKeptUntilItIsRepaired(t *testing.T) {
	tell(t, `
		half a
		rollback a
		commit a   -> already_decided rolled_back
		wait 10h
		repair a   -> committed by operator
		repair a   -> committed by operator
		log        -> 1
		history a  -> half decision conflict repair`)
}

func TestAnOperatorWhoComesLateChangesNothing(t *testing.T) {
	tell(t, `
		half a
		rollback a
		commit a operator  -> already_decided rolled_back
		show a             -> rolled_back by producer
		repair a           -> not_repairable rolled_back
		overturn a         -> committed by operator
		# The rollback's expiry must not remove a message that is now in the log.
		wait 10h
		history a          -> half decision repair
		log                -> 1`)
}

func TestEqualJSONIsARepeat(t *testing.T) {
	tell(t, `
		half a {"sku":"A1","qty":2}          -> new, pending
		half a {"qty": 2.0, "sku": "A1"}     -> pending
		half a {"qty": 3, "sku": "A1"}       -> tx_id_taken
		restart
		publish a {"qty": 2, "sku": "A1"}    -> committed by producer
		log                                  -> 1`)
}

func TestARepeatOnceItsMessageIsGone(t *testing.T) {
	tell(t, `
		topic {"retention":"1s"}
		publish a {"sku":"A1","qty":2}
		wait 5m
		publish a {"sku":"A1","qty":2}  -> committed by producer
		publish a {"qty":2,"sku":"A1"}  -> tx_id_taken committed
		log                             -> 1
		wait 2h
		publish a {"qty":2,"sku":"A1"}  -> new, committed by producer`)
}

func TestARepeatOfAMigratedTransactionOnceItsMessageIsGone(t *testing.T) {
	tell(t, `
		topic {"retention":"1s"}
		publish a {"sku":"A1","qty":2}
		migrate
		wait 5m
		publish a {"sku":"A1","qty":2}  -> committed by producer
		publish a {"qty":2,"sku":"A1"}  -> tx_id_taken committed
		publish a {"sku":"A1","qty":3}  -> tx_id_taken committed
		log                             -> 1`)
}

func TestADamagedIndexDoesNotKeepABodyPastItsRetention(t *testing.T) {
	tell(t, `
		topic {"retention":"2h"}
		publish a
		damage
		bodies  -> 1
		wait 3h
		bodies  -> 0`)
}

func TestUndecidedHalvesAreLimited(t *testing.T) {
	tell(t, `
		half a
		half b
		half c
		half d     -> too_many_pending
		half c     -> pending
		publish d  -> new, committed by producer
		rollback a
		half e     -> new, pending`)
}

func TestOnlyNewProducersAreRefusedOverTheLimit(t *testing.T) {
	tell(t, `
		fill
		producer new {}             -> invalid_request
		producer p1 {"checkMax":1}
		unregister p2
		producer new {}`)
}
