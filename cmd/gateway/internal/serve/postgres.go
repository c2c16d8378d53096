package serve

import (
	"errors"
	"regexp"
)

// postgresForm matches libpq's two forms, a URL and "host=... dbname=...".
var postgresForm = regexp.MustCompile(`^postgres(ql)?://|^\s*[a-z_]+\s*=[^;\s]*(\s|$)`)

// CheckPostgres refuses JDBC's and .NET's connection strings. The driver would
// read them as unknown settings, and connect to this machine's default server.
func CheckPostgres(url string) error {
	if url != "" && !postgresForm.MatchString(url) {
		return errors.New("--postgres is not a PostgreSQL URL: give one such as postgres://user:password@host/database, with no jdbc: or +driver")
	}
	return nil
}
