//go:build !integration

package gatewaytest

import "testing"

// NewDatabase fails the test, since only the tag integration brings PostgreSQL.
func NewDatabase(t testing.TB) string {
	t.Helper()
	t.Fatal("tests on PostgreSQL need -tags integration")
	return ""
}
