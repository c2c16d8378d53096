package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/client/fence/fencerun"
	"github.com/halfway/halfway/cluster"
	"github.com/halfway/halfway/cmd/gateway/internal/serve"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/ws"
)

type serveCommand struct {
	Listen        string   `group:"Serving" default:"127.0.0.1:8080" help:"Address to listen on."`
	Data          string   `group:"Serving" default:"./halfway-data" help:"Directory for the data."`
	Retention     duration `group:"Serving" default:"${retention}" help:"How long acknowledged messages and decided transactions are kept."`
	Heartbeat     duration `group:"Serving" default:"${heartbeat}" help:"Silence before a socket gets a heartbeat. A peer that is silent for two is dropped."`
	ShutdownDelay *delay   `group:"Serving" placeholder:"DURATION" help:"How long a stopping gateway fails readiness and serves on. Default: 4s with --postgres beyond loopback, else 0s."`

	MinFreeDisk    byteSize `group:"Limits" default:"1GiB" help:"Below this much free disk, new messages get 507. Decisions and acks go on."`
	MaxConnections count    `group:"Limits" default:"10000" help:"Most inbound connections, if the limit on open files allows. Sockets and waiting pulls may take three quarters."`

	CheckAfter    duration `group:"Checking back" default:"${checkAfter}" help:"Age of an undecided half at its first check."`
	CheckInterval duration `group:"Checking back" default:"${checkInterval}" help:"Longest gap between checks. Gaps double from --check-after up to it."`
	CheckMax      count    `group:"Checking back" default:"${checkMax}" help:"Check calls before a transaction is exhausted."`
	CheckTimeout  duration `group:"Checking back" default:"${checkTimeout}" help:"Time allowed for one check call."`
	OnExhausted   choice   `group:"Checking back" default:"park" enum:"park,rollback" help:"What becomes of an exhausted transaction: park keeps it, rollback is final."`

	Fence     []string `group:"Checking back" sep:"none" placeholder:"PRODUCER=URL" help:"Decide this producer's halves from the fence table in its PostgreSQL or MySQL database, and publish what its rows carry. Repeat it for each producer."`
	FenceKeep duration `group:"Checking back" default:"${fenceKeep}" help:"How long fence rows are kept. Exceed the age of the oldest backup that you would restore."`

	AdminToken         *string        `group:"Access" placeholder:"TOKEN" help:"Demand a token on every request, and make this one the admin's. Beyond loopback, one is generated into the data directory if none is given."`
	PreviousAdminToken string         `group:"Access" placeholder:"TOKEN" help:"Also accept this admin token, while callers move to the new one."`
	TLSCert            string         `group:"Access" name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this certificate chain, in PEM."`
	TLSKey             string         `group:"Access" name:"tls-key" placeholder:"FILE" help:"The certificate's private key, in PEM."`
	AllowOrigin        []origin       `group:"Access" placeholder:"ORIGIN" help:"Admit web pages from these origins, such as https://shop.example."`
	AllowTarget        []addressRange `group:"Access" placeholder:"CIDR" help:"Send checks and pushes only to addresses in these ranges."`

	Postgres      string   `group:"Several gateways" placeholder:"URL" help:"Keep the data in this PostgreSQL database, in place of --data. The URL may list several hosts."`
	Advertise     origin   `group:"Several gateways" placeholder:"URL" help:"Where the other gateways reach this one. Default: --listen, if that names one address."`
	Lease         duration `group:"Several gateways" default:"${lease}" help:"How long a silent gateway keeps its namespaces."`
	AllowFsyncOff bool     `group:"Several gateways" help:"Accept a server with fsync off. Only for services that sync below the server, such as Neon."`

	LogLevel  logLevel `group:"Logging" default:"info" help:"Least level to log: debug, info, warn or error."`
	LogFormat choice   `group:"Logging" default:"text" enum:"text,json" help:"Format of the log on standard error: text or json."`
}

func serveDefaults() kong.Vars {
	checks := txn.DefaultCheckSettings
	return kong.Vars{
		"retention": api.FormatDuration(broker.DefaultRetention), "heartbeat": api.FormatDuration(ws.DefaultHeartbeat),
		"fenceKeep":  api.FormatDuration(fencerun.DefaultKeep),
		"lease":      api.FormatDuration(cluster.DefaultLease),
		"checkAfter": api.FormatDuration(checks.CheckAfter), "checkInterval": api.FormatDuration(checks.CheckInterval),
		"checkMax": strconv.Itoa(checks.CheckMax), "checkTimeout": api.FormatDuration(checks.CheckTimeout),
	}
}

// Validate refuses what is wrong whatever the machine, as a mistake in usage.
func (c *serveCommand) Validate() error {
	_, port, err := net.SplitHostPort(c.Listen)
	if err == nil {
		_, err = net.DefaultResolver.LookupPort(context.Background(), "tcp", port)
	}
	if err != nil {
		return fmt.Errorf("--listen is %q: give a host and a port, as in 127.0.0.1:8080", c.Listen)
	}
	if c.Postgres == "" && c.Data == "" {
		return errors.New("--data is empty: give a directory, or leave it out")
	}
	if c.Postgres == "" && strings.HasPrefix(c.Data, "~") {
		return fmt.Errorf("--data is %q: give the directory's full path, since only a shell expands ~", c.Data)
	}
	_, badCheckMax := api.CheckCount("--check-max", (*int)(&c.CheckMax), 0, txn.MostChecks)
	_, badConnections := api.CheckCount("--max-connections", (*int)(&c.MaxConnections), 0, math.MaxInt32)
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return errors.New("--tls-cert and --tls-key go together: give both, or neither")
	}
	if c.Advertise != "" && c.Postgres == "" {
		return errors.New("--advertise is for several gateways: give --postgres too, or leave it out")
	}
	if time.Duration(c.Lease) < cluster.ShortestLease {
		return fmt.Errorf("--lease is too short to renew: give at least %s", cluster.ShortestLease)
	}
	if c.AdminToken != nil {
		if *c.AdminToken, err = serve.CleanToken(*c.AdminToken); err != nil {
			return fmt.Errorf("--admin-token: %w", err)
		}
	}
	if c.PreviousAdminToken != "" {
		if c.AdminToken == nil {
			return errors.New("--previous-admin-token needs --admin-token: give the new token there")
		}
		if c.PreviousAdminToken, err = serve.CleanToken(c.PreviousAdminToken); err != nil {
			return fmt.Errorf("--previous-admin-token: %w", err)
		}
	}
	_, badFence := parseFences(c.Fence)
	return withoutCode(cmp.Or(badFence, badCheckMax, badConnections, serve.CheckPostgres(c.Postgres)))
}

func (c *serveCommand) Run(ctx context.Context, unknown unknownVariables) error {
	config := serve.Config{
		Listen: c.Listen, Data: c.Data, Retention: time.Duration(c.Retention), Heartbeat: time.Duration(c.Heartbeat),
		Checks: txn.CheckSettings{
			CheckAfter: time.Duration(c.CheckAfter), CheckInterval: time.Duration(c.CheckInterval),
			CheckTimeout: time.Duration(c.CheckTimeout), CheckMax: int(c.CheckMax), OnExhausted: api.OnExhausted(c.OnExhausted),
		},
		Postgres: c.Postgres, Advertise: string(c.Advertise), Lease: time.Duration(c.Lease), AllowFsyncOff: c.AllowFsyncOff,
		ShutdownDelay: (*time.Duration)(c.ShutdownDelay), PreviousAdminToken: c.PreviousAdminToken,
		MinFreeDisk: int64(c.MinFreeDisk), MaxConnections: int(c.MaxConnections),
		TLSCert: c.TLSCert, TLSKey: c.TLSKey, Version: version(), Log: c.logger(),
	}
	config.Fences, _ = parseFences(c.Fence) // Validate has tried it
	config.FenceKeep = time.Duration(c.FenceKeep)
	if len(unknown) > 0 {
		config.Log.Warn("these variables are not the gateway's, and are ignored: 'gateway --help' lists those that are", "names", []string(unknown))
	}
	if c.AdminToken != nil {
		config.AdminToken = *c.AdminToken
	}
	for _, page := range c.AllowOrigin {
		config.AllowOrigins = append(config.AllowOrigins, string(page))
	}
	for _, target := range c.AllowTarget {
		config.AllowTargets = append(config.AllowTargets, target.prefix)
	}
	return serve.Run(ctx, config)
}

func (c *serveCommand) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(c.LogLevel)}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
