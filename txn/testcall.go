package txn

import (
	"crypto/rand"
	"slices"
	"sync/atomic"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
)

const recentChecks = 10

// PlanTest makes a check about a transaction that does not exist, to try a producer's check URL.
func (l *Ledger) PlanTest(b *writer.Batch, name string) (Check, error) {
	p, err := l.findProducer(name)
	if err != nil {
		return Check{}, err
	}
	if p.url == "" {
		return Check{}, api.Invalidf("checkUrl", "is not set for producer %q, so there is nothing to test", name)
	}
	return p.newCheck("probe-"+rand.Text(), b.Stamp()), nil
}

// Tested records the outcome of a check that PlanTest made.
func (l *Ledger) Tested(b *writer.Batch, check Check, outcome Outcome) api.CheckResult {
	result := api.CheckResult{TxID: check.TxID, At: writer.Time(b.Stamp()), Test: true, Status: outcome.Status, Error: outcome.Error, Decision: outcome.Decision}
	if outcome.Decision == api.DecisionCommit {
		result.Error = "it answered commit for a transaction that never existed: answer commit only for a txId that is in the database"
	}
	check.asked.remember(check, result)
	return result
}

// newCheck is a first check of a transaction, by the producer's present settings.
func (p *producer) newCheck(txID string, createdAt int64) Check {
	return Check{
		TxID: txID, Producer: p.name, Attempt: 1, CreatedAt: writer.Time(createdAt),
		URL: p.url, Secret: p.secret, Retired: p.settings.retired, Headers: p.settings.CheckHeaders,
		Timeout: p.effective.CheckTimeout, asked: p, decided: new(atomic.Bool),
	}
}

// remember adds to the producer's recent results, unless its URL changed while the call was out.
func (p *producer) remember(check Check, result api.CheckResult) {
	if check.URL == p.url {
		p.recent = slices.Insert(p.recent[:min(len(p.recent), recentChecks-1)], 0, result)
	}
}
