//go:build integration

package gatewaytest

import (
	"sync"
	"testing"

	"github.com/halfway/halfway/e2e/harness/pgtest"
)

var postgres struct {
	sync.Mutex
	server *pgtest.Server
}

// NewDatabase returns the URL of an empty database, on a server that the package's tests share.
func NewDatabase(t testing.TB) string {
	t.Helper()
	postgres.Lock()
	defer postgres.Unlock()
	if postgres.server == nil {
		postgres.server = pgtest.Start(wholePackage{t}, "max_connections=500")
	}
	return postgres.server.NewDatabase(t)
}

// wholePackage lets what one test starts outlive it.
type wholePackage struct{ testing.TB }

func (wholePackage) Cleanup(cleanup func()) { afterTests = append(afterTests, cleanup) }
func (wholePackage) Failed() bool           { return false }
