package gatewaytest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// storeVariable set to "postgres" runs a package's gateways on PostgreSQL. A gateway would warn of a name that starts with HALFWAY_.
const storeVariable = "TEST_STORE"

// onPostgres reports whether New gives each gateway a database in place of a directory.
func onPostgres() bool { return os.Getenv(storeVariable) == "postgres" }

// NeedsBadger keeps a test that is about the data directory out of a run on PostgreSQL.
func NeedsBadger(t testing.TB) {
	t.Helper()
	if onPostgres() {
		t.Skip("it is about Badger's directory")
	}
}

// chosenDatabase is an empty database's URL, or "" for Badger.
func chosenDatabase(t testing.TB) string {
	t.Helper()
	require.Contains(t, []string{"", "badger", "postgres"}, os.Getenv(storeVariable), storeVariable)
	if onPostgres() {
		return NewDatabase(t)
	}
	return ""
}

// afterTests is what Main runs once the package's tests are over.
var afterTests []func()
