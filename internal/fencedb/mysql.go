package fencedb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// sslModes turns the ssl-mode of MySQL's own URLs into the driver's tls option.
var sslModes = map[string]string{"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify", "VERIFY_CA": "true", "VERIFY_IDENTITY": "true"}

func mysqlConnector(a address) (driver.Connector, error) {
	network, hosts := "tcp", strings.Split(a.hosts, ",")
	options := url.Values{"tls": {"preferred"}, "timeout": {connectTimeout.String()}, "interpolateParams": {"true"}}
	for name := range a.options {
		switch value := a.options.Get(name); strings.ToLower(strings.ReplaceAll(name, "-", "")) {
		case "socket":
			network, hosts = "unix", []string{value}
		case "sslmode":
			if options.Set("tls", sslModes[strings.ToUpper(value)]); options.Get("tls") == "" {
				return nil, errors.New("ssl-mode is not DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
			}
		default:
			return nil, fmt.Errorf("the URL has the option %.40q: MySQL's takes only ssl-mode, socket and table_prefix", name)
		}
	}
	var all primary
	for _, host := range hosts {
		config, err := mysql.ParseDSN(network + "(" + host + ")/?" + options.Encode())
		if err != nil {
			return nil, err
		}
		config.User, config.DBName, config.Logger = a.login.Username(), a.name, &mysql.NopLogger{}
		config.Passwd, _ = a.login.Password()
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, err
		}
		all = append(all, connector)
	}
	return all, nil
}

// primary connects to the first host that takes writes, which the driver cannot do itself.
type primary []driver.Connector

func (p primary) Driver() driver.Driver { return p[0].Driver() }

func (p primary) Connect(ctx context.Context) (_ driver.Conn, failures error) {
	for _, host := range p {
		conn, err := connectIfWritable(ctx, host)
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func connectIfWritable(ctx context.Context, host driver.Connector) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := host.Connect(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "SELECT 1 FROM dual WHERE @@global.read_only IN ('0', 'OFF')", nil)
	if err == nil {
		if rows.Next(make([]driver.Value, 1)) != nil {
			err = errors.New("the database is a replica, or is read-only")
		}
		err = errors.Join(err, rows.Close())
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
