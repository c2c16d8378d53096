package fence_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence"
)

// recipe is the SQL of docs/fence.md, for one dialect.
type recipe struct {
	Table string
	// Begin and Commit are the statements before and after the business transaction's work.
	Begin, Commit, Check []string
}

func readRecipe(t *testing.T, dialect fence.Dialect) (r recipe) {
	page, err := os.ReadFile("../../docs/fence.md")
	require.NoError(t, err)
	find := func(pattern string) string {
		match := regexp.MustCompile("(?s)" + pattern).FindSubmatch(page)
		require.NotNil(t, match, "the page has no %s", pattern)
		return string(match[1])
	}
	statements := func(pattern string) []string {
		block := strings.TrimSuffix(strings.TrimSpace(find(pattern)), ";")
		if dialect == fence.MySQL {
			block = strings.ReplaceAll(block, "$1", "?")
		}
		return regexp.MustCompile(`;\s*`).Split(block, -1)
	}
	table, err := os.ReadFile("../../docs/" + find(`\]\(([^)]*/`+string(dialect)+`\.sql)\)`))
	require.NoError(t, err)
	name := map[fence.Dialect]string{fence.Postgres: "PostgreSQL", fence.MySQL: "MySQL", fence.SQLite: "SQLite"}[dialect]
	return recipe{
		Table: string(table), Begin: statements("```sql\n( +BEGIN;.*?)-- your work"), Commit: statements("-- your work(.*?)```"),
		Check: statements("```sql\n-- " + name + "[^\n]*(.*?)```"),
	}
}

// run returns the last value that the statements selected, or unknown after an error.
func run(ctx context.Context, conn *sql.Conn, statements []string, txID string) (last api.Decision, err error) {
	for _, statement := range statements {
		var args []any
		if strings.ContainsAny(statement, "?$") {
			args = []any{txID}
		}
		var value string
		if err := conn.QueryRowContext(ctx, statement, args...).Scan(&value); err == nil {
			last = api.Decision(value)
		} else if !errors.Is(err, sql.ErrNoRows) {
			_, _ = conn.ExecContext(ctx, "ROLLBACK")
			return api.DecisionUnknown, err
		}
	}
	return last, nil
}

func (s *shop) connect() *sql.Conn {
	conn, err := s.db.Conn(s.t.Context())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func testRecipe(t *testing.T, db database) {
	s, r := newShop(t, db), readRecipe(t, db.dialect)
	s.exec(strings.Split(r.Table, "\n\n")...)
	business, checker := s.connect(), s.connect()
	if db.dialect == fence.SQLite {
		_, err := checker.ExecContext(t.Context(), "PRAGMA busy_timeout = 100")
		require.NoError(t, err)
	}
	do := func(txID string, statements ...string) error {
		_, err := run(t.Context(), business, statements, txID)
		return err
	}
	check := func(txID string) api.Decision {
		outcome, err := run(t.Context(), checker, r.Check, txID)
		t.Logf("the check of %s: %s, %v", txID, outcome, err)
		return outcome
	}

	require.NoError(t, do("slow", r.Begin...))
	require.Equal(t, api.DecisionUnknown, check("slow"))
	require.NoError(t, do("slow", r.Commit...))
	require.Equal(t, api.DecisionCommit, check("slow"))

	require.NoError(t, do("aborted", append(r.Begin, "ROLLBACK")...))
	require.Equal(t, api.DecisionRollback, check("aborted"))

	require.Equal(t, api.DecisionRollback, check("late"))
	require.Error(t, do("late", r.Begin...))
	require.Equal(t, api.DecisionRollback, check("late"))

	if db.dialect == fence.MySQL {
		unchanged, err := run(t.Context(), checker, []string{"SELECT @@SESSION.innodb_lock_wait_timeout = @@GLOBAL.innodb_lock_wait_timeout"}, "")
		require.NoError(t, err)
		require.EqualValues(t, "1", unchanged)
	}

	outcome, err := s.open(fence.Options{CheckWait: time.Minute}).Outcome(t.Context(), "slow")
	require.NoError(t, err)
	require.Equal(t, api.DecisionCommit, outcome, "the Go client takes the same table")
}
