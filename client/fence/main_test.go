package fence_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// database is a kind of database, and a way to get an empty one.
type database struct {
	dialect fence.Dialect
	driver  string
	create  func(*testing.T) (source string)
}

var sqlite = database{fence.SQLite, "sqlite", func(t *testing.T) string {
	return filepath.Join(t.TempDir(), "shop.db") + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)"
}}

func TestSQLite(t *testing.T) { runSuite(t, sqlite) }

func runSuite(t *testing.T, db database) {
	for name, test := range map[string]func(*testing.T, database){
		"slow transaction":                      testSlowTransaction,
		"check waits for the open transaction":  testCheckWaits,
		"transaction starts after the check":    testLateStart,
		"naive handler loses the message":       testNaiveHandler,
		"COMMIT fails":                          testFailedCommit,
		"checks race with transactions":         testRaces,
		"ids differ by case":                    testCase,
		"deadline":                              testDeadline,
		"gateway rolled back":                   testConflict,
		"outage":                                testOutage,
		"outage after the half arrived":         testLostHalfReply,
		"outage keeps the order of commits":     testOutageOrder,
		"outage keeps text as it is":            testOutageText,
		"older tables are migrated":             testMigration,
		"a plain INSERT is enough":              testPlainInsert,
		"the documented recipe":                 testRecipe,
		"outage behind a proxy":                 testOutageBehindProxy,
		"gateway has lost the half":             testLostHalf,
		"commit cannot be sent":                 testUnsentCommit,
		"refused row holds up no other":         testRefusedRow,
		"consumer works once":                   testOnce,
		"purge keeps what a check may need":     testPurgeFence,
		"purge keeps what may be offered again": testPurgeInbox,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, db)
		})
	}
}

var (
	secret   = "whsec_" + strings.Repeat("c2Vj", 8)
	errLocal = errors.New("out of stock")
	// eagerChecks come at once and go on for ever. Without them, a test sees no check.
	eagerChecks = api.ProducerSettings{CheckAfter: new("1ms"), CheckInterval: new("20ms"), CheckMax: new(100000)}
)

// shop is a producer with a database, a fence and a gateway of its own.
type shop struct {
	*fence.Fence
	t       *testing.T
	dialect fence.Dialect
	db      *sql.DB
	gateway *gatewaytest.Gateway
	client  *client.Client
	// aroundCall and aroundCommit, if set, stand in for a request and for a COMMIT.
	aroundCall   atomic.Pointer[func(*http.Request) (*http.Response, error)]
	aroundCommit atomic.Pointer[func(driver.Tx) error]
	// beforeExec, if set, can hold up or fail a statement.
	beforeExec atomic.Pointer[func(query string) error]
}

func openShop(t *testing.T, db database, options fence.Options) *shop {
	s := newShop(t, db)
	s.Fence = s.open(options)
	return s
}

// newShop has no fence yet, and none of its tables.
func newShop(t *testing.T, db database) *shop {
	s := &shop{t: t, dialect: db.dialect, gateway: gatewaytest.Start(t)}
	source := db.create(t)
	plain, err := sql.Open(db.driver, source)
	require.NoError(t, err)
	s.db = sql.OpenDB(connector{plain.Driver(), source, s})
	require.NoError(t, plain.Close())
	t.Cleanup(func() { s.db.Close() })
	_, err = s.db.Exec("CREATE TABLE orders (id varchar(64) NOT NULL)")
	require.NoError(t, err)
	s.client, err = client.New(client.Config{
		URLs: []string{s.gateway.URL}, Producer: "shop", HTTPClient: &http.Client{Transport: s}, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	s.register(api.ProducerSettings{})
	return s
}

func (s *shop) open(options fence.Options) *fence.Fence {
	f, err := fence.Open(s.t.Context(), s.db, s.dialect, s.client, options)
	require.NoError(s.t, err)
	s.t.Cleanup(f.Close)
	return f
}

func (s *shop) register(settings api.ProducerSettings) {
	settings.Secret = secret
	s.gateway.Do(http.MethodPut, "/producers/shop", settings).Expect(http.StatusOK)
}

func (s *shop) answerChecks(checker client.Checker) {
	handler, err := client.CheckHandler(secret, checker)
	require.NoError(s.t, err)
	endpoint := httptest.NewServer(handler)
	s.t.Cleanup(endpoint.Close)
	settings := eagerChecks
	settings.CheckURL = endpoint.URL
	s.register(settings)
}

func (s *shop) RoundTrip(r *http.Request) (*http.Response, error) {
	if around := s.aroundCall.Load(); around != nil {
		return (*around)(r)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func order(id string) api.Half { return api.Half{Topic: "orders", Key: id, Body: []byte(`{ "a": 1 }`)} }

func insert(id string) fence.Work {
	return func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO orders VALUES ('%s')", id))
		return err
	}
}

// insertThen inserts the order, and keeps the transaction open until then returns.
func insertThen(id string, then func() error) fence.Work {
	return func(ctx context.Context, tx *sql.Tx) error { return errors.Join(insert(id)(ctx, tx), then()) }
}

func (s *shop) place(id string) fence.Sent {
	sent, err := s.Send(s.t.Context(), order(id), insert(id))
	require.NoError(s.t, err)
	return sent
}

func (s *shop) column(query string) (values []string) {
	options := &sql.TxOptions{}
	if s.dialect == fence.MySQL {
		options.Isolation = sql.LevelReadCommitted
	}
	tx, err := s.db.BeginTx(s.t.Context(), options)
	require.NoError(s.t, err)
	defer func() { _ = tx.Rollback() }()
	rows, err := tx.Query(query)
	require.NoError(s.t, err)
	defer rows.Close()
	for rows.Next() {
		values = append(values, "")
		require.NoError(s.t, rows.Scan(&values[len(values)-1]))
	}
	require.NoError(s.t, rows.Err())
	return values
}

func (s *shop) exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		_, err := s.db.ExecContext(s.t.Context(), statement)
		require.NoError(s.t, err, statement)
	}
}

func (s *shop) orders() []string { return s.column("SELECT id FROM orders") }

// latest waits until the newest transaction with the key is as wanted.
func (s *shop) latest(key string, wanted func(api.Transaction) bool) api.Transaction {
	return gatewaytest.Await(s.gateway, "/tx?key="+key, func(list api.TransactionList) bool {
		return len(list.Items) > 0 && wanted(list.Items[0])
	}).Items[0]
}

func rolledBack(tx api.Transaction) bool { return tx.State == api.StateRolledBack }
func committed(tx api.Transaction) bool  { return tx.State == api.StateCommitted }

func (s *shop) awaitCarried(want int) {
	require.Eventually(s.t, func() bool {
		count, err := s.Carried(s.t.Context())
		return err == nil && count == want
	}, gatewaytest.Patience, 10*time.Millisecond)
}

// messages waits until nothing is undecided, and returns the log.
func (s *shop) messages() []api.Delivery {
	s.awaitCarried(0)
	gatewaytest.Await(s.gateway, "/stats", func(stats api.Stats) bool { return stats.Pending+stats.Parked == 0 })
	s.gateway.Do(http.MethodPut, "/topics/orders", "{}").Expect(http.StatusOK)
	return gatewaytest.Get[api.DeliveryList](s.gateway, "/topics/orders/messages?limit=1000").Items
}

func keysOf(messages []api.Delivery) (keys []string) {
	for _, message := range messages {
		keys = append(keys, message.Key)
	}
	return keys
}

// wantBoth requires exactly these orders, a message for each, and no conflict.
func (s *shop) wantBoth(ids ...string) {
	s.t.Helper()
	require.ElementsMatch(s.t, ids, keysOf(s.messages()), "messages")
	require.ElementsMatch(s.t, ids, s.orders(), "rows")
	require.Zero(s.t, gatewaytest.Get[api.Stats](s.gateway, "/stats").Conflicts)
}

// connector is the real driver, with a way to spoil the COMMIT of a transaction that has written an order.
type connector struct {
	real   driver.Driver
	source string
	shop   *shop
}

func (c connector) Driver() driver.Driver { return c.real }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.real.Open(c.source)
	if err != nil {
		return nil, err
	}
	return &connection{fullConn: conn.(fullConn), shop: c.shop}, nil
}

type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

type connection struct {
	fullConn
	shop    *shop
	tx      driver.Tx
	ordered bool
}

func (c *connection) BeginTx(ctx context.Context, options driver.TxOptions) (_ driver.Tx, err error) {
	c.tx, err = c.fullConn.BeginTx(ctx, options)
	c.ordered = false
	return c, err
}

func (c *connection) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if before := c.shop.beforeExec.Load(); before != nil {
		if err := (*before)(query); err != nil {
			return nil, err
		}
	}
	c.ordered = c.ordered || strings.HasPrefix(query, "INSERT INTO orders")
	return c.fullConn.ExecContext(ctx, query, args)
}

func (c *connection) Rollback() error { return c.tx.Rollback() }

func (c *connection) Commit() error {
	if around := c.shop.aroundCommit.Load(); around != nil && c.ordered {
		return (*around)(c.tx)
	}
	return c.tx.Commit()
}
