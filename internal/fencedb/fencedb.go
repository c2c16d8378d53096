// Package fencedb reaches a producer's database from its URL. No error or text that it returns has the password.
package fencedb

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/halfway/halfway/client/fence/fencerun"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// connectTimeout is for each host, so that a silent one leaves time for the next.
const connectTimeout = 3 * time.Second

var errForm = errors.New("the URL is not of the form postgres://USER:PASSWORD@HOST/DATABASE or mysql://USER:PASSWORD@HOST/DATABASE: " +
	"leave out any jdbc:, and percent-encode any of /?#% in the password")

// Database is a valid URL.
type Database struct {
	shown     string
	dialect   fencesql.Dialect
	prefix    string
	connector driver.Connector
}

// String is the URL without its login and its options.
func (d Database) String() string { return d.shown }

// address is a URL in parts. Package url cannot parse every list of hosts.
type address struct {
	login       *url.Userinfo
	hosts, name string
	options     url.Values
}

// Parse makes no connection.
func Parse(text string) (d Database, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	scheme, _, _ = strings.Cut(strings.ToLower(scheme), "+") // as in SQLAlchemy's postgresql+psycopg
	a, err := parseAddress(rest)
	if err != nil {
		return d, err
	}
	d.prefix = a.options.Get("table_prefix")
	a.options.Del("table_prefix")
	switch scheme {
	case "postgres", "postgresql":
		d.dialect = fencesql.Postgres
		d.connector, err = postgresConnector(a)
	case "mysql", "mariadb":
		d.dialect = fencesql.MySQL
		d.connector, err = mysqlConnector(a)
	default:
		err = errForm
	}
	if err != nil {
		return d, err
	}
	if _, err := fencesql.New(nil, d.dialect, d.prefix); err != nil {
		return d, errors.New(strings.Replace(err.Error(), "TablePrefix", "table_prefix", 1))
	}
	if d.shown = fmt.Sprintf("%s://%s/%s", d.dialect, a.hosts, a.name); d.prefix != "" {
		d.shown += "?table_prefix=" + d.prefix
	}
	return d, nil
}

func parseAddress(text string) (a address, err error) {
	end := strings.IndexAny(text+"/", "/?#")
	login, tail := text[:strings.LastIndex(text[:end], "@")+1], text[end:]
	a.hosts = text[len(login):end]
	parsed, err := url.Parse("db://" + login + "host" + tail)
	// An @ further on means that the password was cut in two, and its start would be shown as a host.
	if err != nil || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") || login == "" && strings.Contains(tail, "@") {
		return a, errForm
	}
	a.login, a.name = parsed.User, strings.TrimPrefix(parsed.Path, "/")
	if a.options, err = url.ParseQuery(parsed.RawQuery); err != nil || a.name == "" {
		return a, errForm
	}
	return a, nil
}

func postgresConnector(a address) (driver.Connector, error) {
	// The password is set afterwards, so that no error of the driver's can quote it.
	password, given := a.login.Password()
	if a.options.Has("password") {
		password, given = a.options.Get("password"), true
		a.options.Del("password")
	}
	if a.login != nil {
		a.options.Set("user", a.login.Username())
	}
	config, err := pgx.ParseConfig("postgres://" + a.hosts + "/" + url.PathEscape(a.name) + "?" + strings.ReplaceAll(a.options.Encode(), "+", "%20"))
	if err != nil {
		return nil, err
	}
	if given {
		config.Password = password
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler in transaction mode keeps no prepared statements
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "halfway-fence"
	}
	return stdlib.GetConnector(*config), nil
}

// Open returns the settings of a runner, with a pool that connects when it is first used.
func (d Database) Open(keep time.Duration) (_ fencerun.Config, closePool func() error) {
	db := sql.OpenDB(d.connector)
	db.SetMaxOpenConns(fencerun.Connections)
	db.SetMaxIdleConns(fencerun.Connections)
	db.SetConnMaxIdleTime(time.Minute)
	tables, _ := fencesql.New(db, d.dialect, d.prefix) // Parse has tried it
	return fencerun.Config{Tables: tables, Database: d.shown, Keep: keep, Reconnect: func() {
		db.SetMaxIdleConns(0)
		db.SetMaxIdleConns(fencerun.Connections)
	}}, db.Close
}
