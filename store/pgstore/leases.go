package pgstore

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
)

// A term is the database's clock in microseconds, or more, so that a database
// that went back in time does not give one out twice.
const nextTerm = `greatest(term + 1, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint)`

// termsKept is how far back a gateway's memory of a namespace can be checked.
const termsKept = 30 * 24 * time.Hour

// Node is a live gateway. One lease covers all that it owns.
type Node struct {
	ID        string
	URL       string
	StartedAt time.Time
	// Leaving means that it is about to stop, and wants no namespace that another can take.
	Leaving bool
}

// Position is a point in a namespace's history: Seq batches, the last in Term or before.
type Position struct {
	Namespace string
	Term, Seq int64
}

// Lease says who owns a namespace.
type Lease struct {
	Position
	Owner     string // empty if no live node does
	RewoundAt *time.Time
}

// View is the cluster at one moment, with each list in order of id or name.
type View struct {
	Nodes  []Node
	Leases []Lease
	// Deleting names the deleted namespaces whose rows remain. They have no lease.
	Deleting []string
	// HasStandby means that commits wait for a synchronous standby.
	HasStandby bool
}

// Beat renews a node's lease by the database's clock, and returns the cluster. It reads the
// server's durability settings each time, since a failover or a reload may have changed them.
func (d *Database) Beat(ctx context.Context, node Node, lease time.Duration) (view View, err error) {
	var statements pgx.Batch
	// Losing a renewal is harmless: the term is what fences a former owner.
	statements.Queue(`SELECT set_config('synchronous_commit', 'off', true)`)
	statements.Queue(`INSERT INTO halfway_nodes VALUES ($1, $2, $3, clock_timestamp() + $4::interval, $5)
		ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`, node.ID, node.URL, node.StartedAt, lease, SchemaVersion)
	if node.Leaving {
		statements.Queue(`UPDATE halfway_nodes SET leaving = true WHERE id = $1`, node.ID)
	}
	var syncs bool
	statements.Queue(`SELECT ` + syncsSQL + `, current_setting('synchronous_standby_names') <> '',
		array(SELECT name FROM halfway_namespaces WHERE deleting ORDER BY name)`).
		QueryRow(func(row pgx.Row) error { return row.Scan(&syncs, &view.HasStandby, &view.Deleting) })
	statements.Queue(`SELECT id, url, started_at, leaving FROM halfway_nodes WHERE expires_at > now() ORDER BY id COLLATE "C"`).
		Query(func(rows pgx.Rows) (err error) {
			view.Nodes, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Node])
			return err
		})
	statements.Queue(`SELECT name, term, seq, coalesce(id, ''), rewound_at
		FROM halfway_namespaces LEFT JOIN halfway_nodes ON id = owner AND expires_at > now() WHERE NOT deleting ORDER BY name COLLATE "C"`).
		Query(func(rows pgx.Rows) (err error) {
			view.Leases, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Lease])
			return err
		})
	if err := send(ctx, d.control(), &statements); err != nil { // which fills the view
		return view, err
	}
	return view, d.checkSyncs(syncs)
}

// Durable returns every namespace's position, once the synchronous standby has it too.
// Beat's positions may be further on: a commit that gave up waiting for the standby
// is visible all the same. This transaction writes a row and takes it back, so that
// its own commit waits for the standby, behind everything that it has read.
func (d *Database) Durable(ctx context.Context, nodeID string) (positions []Position, err error) {
	var statements pgx.Batch
	statements.Queue(`SELECT name, term, seq FROM halfway_namespaces WHERE NOT deleting`).Query(func(rows pgx.Rows) (err error) {
		positions, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Position])
		return err
	})
	statements.Queue(`INSERT INTO halfway_nodes VALUES ($1, '', now(), now(), $2)`, nodeID+"/durable", SchemaVersion)
	statements.Queue(`DELETE FROM halfway_nodes WHERE id = $1`, nodeID+"/durable")
	if err := d.commit(ctx, d.data(), &statements); err != nil {
		return nil, err
	}
	return positions, nil
}

// EndEarlierLease ends the lease of an earlier process at this node's address, so that a
// restart after a crash need not wait for it. It clears away long-dead nodes too.
func (d *Database) EndEarlierLease(ctx context.Context, node Node) error {
	_, err := d.control().Exec(ctx, `DELETE FROM halfway_nodes WHERE url = $1 AND id <> $2 OR expires_at < now() - interval '1 hour'`, node.URL, node.ID)
	return unavailable(err)
}

// Leave ends a node's lease now.
func (d *Database) Leave(ctx context.Context, nodeID string) error {
	_, err := d.control().Exec(ctx, `DELETE FROM halfway_nodes WHERE id = $1`, nodeID)
	return unavailable(err)
}

// endTerm starts a new term under the owner $2, if the condition holds, and
// notes where the old one ended. The row's lock waits out a write in progress.
func endTerm(condition, also string) string {
	return `WITH old AS (
			SELECT term AS last_term, seq AS last_seq FROM halfway_namespaces WHERE name = $1 AND NOT deleting AND (` + condition + `) FOR UPDATE
		), noted AS (
			INSERT INTO halfway_terms SELECT $1, last_term, last_seq FROM old
			ON CONFLICT (namespace, term) DO UPDATE SET last_seq = greatest(halfway_terms.last_seq, excluded.last_seq)
		)
		UPDATE halfway_namespaces SET owner = $2, term = ` + nextTerm + also + ` FROM old WHERE name = $1 RETURNING term, seq, owes_epoch`
}

// ErrTaken means that another live node owns the namespace.
var ErrTaken = errors.New("the namespace has another owner")

// Acquire takes a namespace that no other live node owns, in a new term. Its
// synchronous commit also sees every earlier write onto the standby.
func (d *Database) Acquire(ctx context.Context, namespace, nodeID string, log *slog.Logger) (*Store, error) {
	at, taken, rewound := Position{Namespace: namespace}, false, false
	var statements pgx.Batch
	statements.Queue(endTerm(`owner = $2 OR NOT EXISTS (SELECT FROM halfway_nodes WHERE id = owner AND expires_at > now())`, ``), namespace, nodeID).
		QueryRow(func(row pgx.Row) error {
			err := row.Scan(&at.Term, &at.Seq, &rewound)
			if taken = errors.Is(err, pgx.ErrNoRows); taken {
				return nil
			}
			return err
		})
	// A term is named by its start, so it ended long ago only if a later one began long ago.
	statements.Queue(`DELETE FROM halfway_terms WHERE namespace = $1
		AND term < (SELECT max(term) FROM halfway_terms WHERE namespace = $1
			AND term < (extract(epoch FROM now() - $2::interval) * 1e6)::bigint)`, namespace, termsKept)
	if err := d.commit(ctx, d.data(), &statements); err != nil {
		return nil, err
	}
	if taken {
		return nil, ErrTaken
	}
	return d.openStore(at, rewound, log)
}

// EndStuckSession ends a session that has locked a namespace's row and then waits for a
// gateway that has gone silent. It would hold off Acquire until TCP gave up.
func (d *Database) EndStuckSession(ctx context.Context, namespace string) error {
	_, err := d.data().Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity, halfway_namespaces locked
		WHERE locked.name = $1 AND backend_xid = locked.xmax AND wait_event = 'ClientRead' AND usename = current_user`, namespace)
	return unavailable(err)
}

// Release gives a namespace up, if the term is still the current one.
func (d *Database) Release(ctx context.Context, at Position) error {
	_, err := d.data().Exec(ctx, `UPDATE halfway_namespaces SET owner = NULL WHERE name = $1 AND term = $2`, at.Namespace, at.Term)
	return unavailable(err)
}

// Holds reports whether the database still has everything up to a position that was once durable.
func (d *Database) Holds(ctx context.Context, seen Position) (holds bool, err error) {
	err = d.control().QueryRow(ctx, `SELECT
		EXISTS (SELECT FROM halfway_namespaces WHERE name = $1 AND term = $2 AND seq >= $3) OR
		EXISTS (SELECT FROM halfway_terms WHERE namespace = $1 AND term = $2 AND last_seq >= $3)`,
		seen.Namespace, seen.Term, seen.Seq).Scan(&holds)
	return holds, unavailable(err)
}

// Rewound records that the database has lost writes up to a position. In one
// transaction it deposes the owner, tells the next one to start a new
// epoch, and notes the position so that it is reported once.
func (d *Database) Rewound(ctx context.Context, lost Position) error {
	var statements pgx.Batch
	statements.Queue(`INSERT INTO halfway_namespaces (name) VALUES ($1) ON CONFLICT DO NOTHING`, lost.Namespace)
	statements.Queue(endTerm(`true`, `, rewound_at = now(), owes_epoch = true`), lost.Namespace, nil)
	statements.Queue(`INSERT INTO halfway_terms VALUES ($1, $2, $3)
		ON CONFLICT (namespace, term) DO UPDATE SET last_seq = greatest(halfway_terms.last_seq, excluded.last_seq)`, lost.Namespace, lost.Term, lost.Seq)
	return d.commit(ctx, d.control(), &statements)
}
