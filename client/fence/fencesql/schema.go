package fencesql

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Each file defines the fence table for one dialect. A blank line separates its statements,
// and the first of them has a line for each column or index.
//
//go:embed *.sql
var definitions embed.FS

var (
	comment = regexp.MustCompile(`(?m)^--.*\n`)
	// tableLine finds a line of CREATE TABLE, and its column. That of an index is the first that it covers.
	tableLine = regexp.MustCompile("(?m)^  ((?:INDEX \\w+ \\(|`)?(\\w+).*?),?$")
)

// Schema returns the statements that make the two tables, for those who run their
// own migrations. An empty prefix means "halfway".
func (d Dialect) Schema(prefix string) []string {
	prefix = cmp.Or(prefix, defaultPrefix)
	return append(d.fenceSchema(prefix), d.inboxSchema(prefix)...)
}

func (d Dialect) fenceSchema(prefix string) []string {
	file, _ := definitions.ReadFile(string(d) + ".sql") // an unknown dialect has no statements
	source := comment.ReplaceAllString(strings.ReplaceAll(string(file), "\r\n", "\n"), "")
	source = strings.ReplaceAll(source, defaultPrefix+"_fence", prefix+"_fence")
	return strings.Split(strings.TrimSuffix(source, ";\n"), ";\n\n")
}

// missing returns the statements that bring a table with these columns up to its
// schema. They only add, so rows are kept, and so are columns of the user's own.
func (d Dialect) missing(table string, schema, columns []string) []string {
	if len(columns) == 0 {
		return schema
	}
	var additions []string
	for _, line := range tableLine.FindAllStringSubmatch(schema[0], -1) {
		if column := line[2]; column != "PRIMARY" && !slices.Contains(columns, column) {
			additions = append(additions, "ADD "+line[1])
		}
	}
	if len(additions) == 0 {
		return nil
	}
	if d != SQLite { // which takes one at a time. MySQL's changes are atomic only within a statement.
		additions = []string{strings.Join(additions, ",\n  ")}
	}
	for i := range additions {
		additions[i] = "ALTER TABLE " + table + " " + additions[i]
	}
	return append(additions, schema[1:]...)
}

func (t *Tables) columns(ctx context.Context, table string) ([]string, error) {
	return read(ctx, t, oneColumn[string], map[Dialect]string{
		Postgres: "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped",
		MySQL:    "SELECT column_name FROM information_schema.columns WHERE table_schema = database() AND table_name = ?",
		SQLite:   "SELECT name FROM pragma_table_info(?)",
	}[t.dialect], table)
}

// ensure creates a table or adds what it lacks, and returns its columns. It looks
// first, since a service's login often may not change tables.
func (t *Tables) ensure(ctx context.Context, table string, schema []string) ([]string, error) {
	columns, err := t.columns(ctx, table)
	if err != nil {
		return nil, fmt.Errorf("look for the table %s: %w", table, err)
	}
	statements := t.dialect.missing(table, schema, columns)
	if statements == nil {
		return columns, nil
	}
	failure := t.write(ctx, func(tx *sql.Tx) error {
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
	// A failure is no matter if another process did the same at that moment.
	if columns, err = t.columns(ctx, table); err != nil || t.dialect.missing(table, schema, columns) != nil {
		return nil, fmt.Errorf("prepare the table %s: %w\nHave its owner run:\n%s;", table, cmp.Or(failure, err), strings.Join(statements, ";\n"))
	}
	return columns, nil
}

// PrepareFence creates the fence table, or migrates an older one with its rows. If the
// login may not, the error has the SQL to run. A new table answers for the halves since the given time.
func (t *Tables) PrepareFence(ctx context.Context, since time.Time) error {
	columns, err := t.ensure(ctx, t.prefix+"_fence", t.dialect.fenceSchema(t.prefix))
	if err != nil {
		return err
	}
	if err := t.ensurePurgeMark(ctx, since); err != nil {
		return fmt.Errorf("write to the table %s_fence: %w", t.prefix, err)
	}
	if !slices.Contains(columns, "messages") {
		return nil
	}
	t.hasOldRelay.Store(slices.Contains(columns, "relay_at"))
	return t.adoptOldRows(ctx)
}

// adoptOldRows moves halves out of the column "messages", where older tables carried them, and keeps
// their order. The relay repeats it, since instances that are not upgraded yet go on writing there.
func (t *Tables) adoptOldRows(ctx context.Context) error {
	page, forget := "SELECT tx_id FROM {fence} WHERE messages IS NOT NULL ORDER BY tx_id LIMIT ?", "messages = NULL"
	if t.hasOldRelay.Load() {
		page, forget = "SELECT tx_id FROM {fence} WHERE relay_at IS NOT NULL AND messages IS NOT NULL ORDER BY relay_at LIMIT ?", "messages = NULL, relay_at = NULL"
	}
	half := map[Dialect]string{
		// The column is bytea, or in a table of the user's own making perhaps text or JSON.
		Postgres: "CASE pg_typeof(messages) WHEN 'bytea'::regtype THEN convert_from(messages::text::bytea, 'UTF8') ELSE messages::text END",
		MySQL:    "CONVERT(messages USING utf8mb4)",
		SQLite:   "CAST(messages AS text)",
	}[t.dialect]
	for {
		ids, err := read(ctx, t, oneColumn[string], page, PageRows)
		if err != nil || len(ids) == 0 {
			return err
		}
		err = t.write(ctx, func(tx *sql.Tx) error {
			for _, id := range ids {
				result, err := tx.ExecContext(ctx, t.sql("UPDATE {fence} SET half = "+half+", settled_at = 0, "+forget+" WHERE tx_id = ? AND messages IS NOT NULL"), id)
				if err != nil {
					return fmt.Errorf("move the messages of row %s to the column half: %w", id, err)
				}
				if moved, _ := result.RowsAffected(); moved == 0 {
					continue // another process has
				}
				if err := t.MoveLast(ctx, tx, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}
