//go:build integration

package cluster

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestMergedCallsGetTheAnswersThatTheyWouldAlone(t *testing.T) {
	t.Parallel()
	const callers, rounds = 24, 10
	f := startFleet(t, 2, gatewaytest.NewDatabase(t), steadyLease)
	owner := f.owner(t)
	other := f.without(owner)[0]
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for round := range rounds {
				id := fmt.Sprintf("tx-%d-%d", caller, round)
				half := fmt.Sprintf(`{"txId":%q,"topic":"orders","body":{"n": %d.0}}`, id, round)
				assert.Equal(t, id, gatewaytest.As[api.Transaction](other.Do("POST", "/half", half).Expect(201)).TxID)
				other.Do("POST", "/half", half).Expect(200)
				assert.Equal(t, "topic", other.Do("POST", "/half", `{"topic":"no spaces","body":1}`).Problem(400, api.CodeInvalidRequest).Field)
				if caller == round {
					assert.Equal(t, "bdy", other.Do("POST", "/half", `{"topic":"orders","bdy":1}`).Problem(400, api.CodeInvalidRequest).Field)
				}
				assert.Equal(t, api.StateCommitted, gatewaytest.As[api.Transaction](other.Do("PUT", "/tx/"+id, "commit").Expect(200)).State)
				other.Do("PUT", "/tx/"+id, `{"decision":"rollback"}`).Problem(409, api.CodeAlreadyDecided)
			}
		})
	}
	running.Wait()
	assert.EqualValues(t, callers*rounds, gatewaytest.Get[api.Topic](other, "/topics/orders").Messages)
	assert.Contains(t, string(other.Do("GET", "/tx/tx-3-7", nil).Body), `{"n": 7.0}`)
	assert.Regexp(t, `_count\{operation="batch"\} [1-9]`, string(owner.Do("GET", "/metrics", nil).Body))
}
