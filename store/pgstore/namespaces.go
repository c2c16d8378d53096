package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// purgeRows bounds one step of a deletion. A row may hold several megabytes.
const purgeRows = 256

// Create adds a namespace with no owner, unless it exists or is still being deleted. Its
// first term is the present time, so it is later than those of any earlier holder of the name.
func (d *Database) Create(ctx context.Context, name string) error {
	var statements pgx.Batch
	statements.Queue(`INSERT INTO halfway_namespaces (name, term) SELECT $1, `+nextTerm+` FROM (SELECT 0 AS term) first ON CONFLICT DO NOTHING`, name)
	return d.commit(ctx, d.data(), &statements)
}

// Delete deposes a namespace's owner, lets nobody take it again, and leaves its rows to Purge.
func (d *Database) Delete(ctx context.Context, name string) (found bool, err error) {
	var statements pgx.Batch
	statements.Queue(endTerm(`true`, `, deleting = true`), name, nil)
	// The term that begins here dates the deletion, for Purge.
	statements.Queue(`INSERT INTO halfway_terms SELECT name, term, seq FROM halfway_namespaces WHERE name = $1 ON CONFLICT DO NOTHING`, name)
	statements.Queue(`SELECT EXISTS (SELECT FROM halfway_namespaces WHERE name = $1)`, name).
		QueryRow(func(row pgx.Row) error { return row.Scan(&found) })
	err = d.commit(ctx, d.data(), &statements)
	return found, err
}

// Purge removes some of a deleted namespace's rows, and with the last of them frees its name.
// Each statement looks at the mark itself, so a late one cannot touch a new holder of the name.
//
// The terms stay for their usual time. Without them, a gateway that remembers
// the namespace would conclude that the database has lost it.
func (d *Database) Purge(ctx context.Context, name string) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, bulkTimeout)
	defer cancel()
	const marked = `EXISTS (SELECT FROM halfway_namespaces WHERE name = $1 AND deleting)`
	statements := newStatements()
	statements.Queue(`DELETE FROM halfway_blocks WHERE namespace = $1 AND `+marked+`
		AND address IN (SELECT address FROM halfway_blocks WHERE namespace = $1 ORDER BY address LIMIT $2)`, name, purgeRows)
	statements.Queue(`DELETE FROM halfway_log WHERE namespace = $1 AND `+marked+`
		AND number IN (SELECT number FROM halfway_log WHERE namespace = $1 ORDER BY number LIMIT $2)`, name, purgeRows)
	statements.Queue(`DELETE FROM halfway_namespaces WHERE name = $1 AND deleting
		AND NOT EXISTS (SELECT FROM halfway_blocks WHERE namespace = $1) AND NOT EXISTS (SELECT FROM halfway_log WHERE namespace = $1)`, name)
	statements.Queue(`DELETE FROM halfway_terms WHERE namespace IN (
		SELECT namespace FROM halfway_terms WHERE namespace <> $1 AND namespace NOT IN (SELECT name FROM halfway_namespaces)
		GROUP BY namespace HAVING max(term) < (extract(epoch FROM now() - $2::interval) * 1e6)::bigint)`, name, termsKept)
	statements.Queue(`SELECT `+marked, name).QueryRow(func(row pgx.Row) error { return row.Scan(&more) })
	err = d.commit(ctx, d.data(), statements)
	return more, err
}
