package fence_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// The fence tables of the first release: as its client made them, and as its docs did.
var (
	firstClientTable = map[fence.Dialect][]string{
		fence.Postgres: {
			`CREATE TABLE halfway_fence (tx_id text COLLATE "C" NOT NULL PRIMARY KEY, outcome varchar(8) NOT NULL,
				settled_at bigint NOT NULL DEFAULT 0, relay_at bigint, messages bytea)`,
			"CREATE INDEX halfway_fence_settled ON halfway_fence (settled_at, tx_id)", "CREATE INDEX halfway_fence_relay ON halfway_fence (relay_at)",
		},
		fence.MySQL: {
			`CREATE TABLE halfway_fence (tx_id varbinary(160) NOT NULL PRIMARY KEY, outcome varchar(8) NOT NULL, settled_at bigint NOT NULL DEFAULT 0,
				relay_at bigint, messages longblob, INDEX settled (settled_at, tx_id), INDEX relay (relay_at)) ENGINE=InnoDB`,
		},
		fence.SQLite: {
			`CREATE TABLE halfway_fence (tx_id text NOT NULL PRIMARY KEY, outcome varchar(8) NOT NULL,
				settled_at bigint NOT NULL DEFAULT 0, relay_at bigint, messages blob) WITHOUT ROWID`,
			"CREATE INDEX halfway_fence_settled ON halfway_fence (settled_at, tx_id)", "CREATE INDEX halfway_fence_relay ON halfway_fence (relay_at)",
		},
	}
	firstDocsTable = map[fence.Dialect]string{
		fence.Postgres: `CREATE TABLE halfway_fence (tx_id text COLLATE "C" NOT NULL PRIMARY KEY, outcome varchar(8) NOT NULL)`,
		fence.MySQL:    "CREATE TABLE halfway_fence (tx_id varbinary(128) NOT NULL PRIMARY KEY, outcome varchar(8) NOT NULL)",
		fence.SQLite:   "CREATE TABLE halfway_fence (tx_id text NOT NULL PRIMARY KEY, outcome text NOT NULL)",
	}
)

func orderedHalf(key string) string {
	return fmt.Sprintf(`{"producer":"shop","topic":"orders","key":%q,"orderingKey":"customer","body":"é\n"}`, key)
}

// execWith takes PostgreSQL's placeholder, $1, for its one argument.
func (s *shop) execWith(statement string, arg any) {
	s.t.Helper()
	if s.dialect == fence.MySQL {
		statement = strings.Replace(statement, "$1", "?", 1)
	}
	_, err := s.db.ExecContext(s.t.Context(), statement, arg)
	require.NoError(s.t, err)
}

func (s *shop) purgedThrough() time.Time {
	tables, err := fencesql.New(s.db, s.dialect, "")
	require.NoError(s.t, err)
	clock, err := tables.Clock(s.t.Context())
	require.NoError(s.t, err)
	return clock.PurgedThrough
}

// migrate opens the fence over an older table with two decided rows, in several instances at once.
func (s *shop) migrate() {
	s.exec("INSERT INTO halfway_fence (tx_id, outcome) VALUES ('kept', 'commit'), ('fenced-off', 'rollback')")
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			if f, err := fence.Open(s.t.Context(), s.db, s.dialect, s.client, fence.Options{}); assert.NoError(s.t, err) {
				f.Close()
			}
		})
	}
	all.Wait()
	s.Fence = s.open(fence.Options{CheckWait: time.Minute})
	outcome, err := s.Outcome(s.t.Context(), "kept")
	require.NoError(s.t, err)
	require.Equal(s.t, api.DecisionCommit, outcome)
	require.Equal(s.t, []string{"fenced-off"}, s.column("SELECT tx_id FROM halfway_fence WHERE outcome = 'rollback'"))
	require.WithinDuration(s.t, time.Now(), s.purgedThrough(), 10*time.Minute, "what was purged before the migration is unknown")
}

func testMigration(t *testing.T, db database) {
	t.Run("from the client's", func(t *testing.T) {
		s := newShop(t, db)
		s.exec(firstClientTable[db.dialect]...)
		carry := func(id string, relayAt int) {
			s.execWith(fmt.Sprintf("INSERT INTO halfway_fence (tx_id, outcome, relay_at, messages) VALUES ('%s', 'commit', %d, $1)", id, relayAt), []byte(orderedHalf(id)))
		}
		carry("b", 30)
		carry("c", 10)
		carry("a", 20)
		s.migrate()
		require.Equal(t, []string{"c", "a", "b"}, keysOf(s.messages()))
		require.Equal(t, `"é\n"`, string(s.messages()[0].Body))

		carry("late", 40) // by an instance that is not upgraded yet
		s.latest("late", committed)
	})
	t.Run("from the docs'", func(t *testing.T) {
		s := newShop(t, db)
		s.exec(firstDocsTable[db.dialect])
		s.migrate()
		s.place("a")
		s.wantBoth("a")
	})
	t.Run("from the docs', with a relay's column", func(t *testing.T) {
		s := newShop(t, db)
		s.exec(firstDocsTable[db.dialect], "ALTER TABLE halfway_fence ADD messages text")
		s.execWith("INSERT INTO halfway_fence VALUES ('a', 'commit', $1)", orderedHalf("a"))
		s.migrate()
		require.Equal(t, `"é\n"`, string(s.messages()[0].Body))
	})
}

// A producer in any language names no more columns than it has values for, and the database orders and dates its rows.
func testPlainInsert(t *testing.T, db database) {
	s := newShop(t, db)
	s.exec(db.dialect.Schema("")...)
	s.execWith("INSERT INTO halfway_fence (tx_id, outcome) VALUES ($1, 'commit')", "plain")
	for _, id := range []string{"z", "x", "y"} {
		s.execWith("INSERT INTO halfway_fence (tx_id, outcome, half) VALUES ('"+id+"', 'commit', $1)", orderedHalf(id))
	}
	now := time.Now()
	require.Equal(t, []string{"plain", "z", "x", "y"}, s.column(fmt.Sprintf("SELECT tx_id FROM halfway_fence WHERE created_at BETWEEN %d AND %d ORDER BY seq",
		now.Add(-10*time.Minute).UnixMicro(), now.Add(time.Second).UnixMicro())))
	s.Fence = s.open(fence.Options{})
	require.Equal(t, []string{"z", "x", "y"}, keysOf(s.messages()))
	sent := s.place("order-1")
	require.Equal(t, []string{sent.TxID}, s.column("SELECT tx_id FROM halfway_fence WHERE halfway_fence.key = 'order-1'"))
}
