//go:build integration

package pgtest_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func TestPromotedStandbyHasThePrimarysData(t *testing.T) {
	exec := func(url, statement string) {
		db, err := sql.Open("pgx", url)
		require.NoError(t, err)
		defer db.Close()
		_, err = db.Exec(statement)
		require.NoError(t, err)
	}
	primary := pgtest.Start(t)
	exec(primary.NewDatabase(t), "CREATE TABLE kept (n int)")
	standby := primary.Standby()
	primary.Crash()
	standby.Promote()
	exec(standby.URL("test1"), "INSERT INTO kept VALUES (1)")
}
