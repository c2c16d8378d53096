package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/gateway"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/ws"
)

type serveCommand struct {
	Listen    string   `group:"Serving" default:"127.0.0.1:8080" help:"Address to listen on."`
	Data      string   `group:"Serving" default:"./halfway-data" help:"Directory for the data."`
	Retention duration `group:"Serving" default:"${retention}" help:"How long acknowledged messages and decided transactions are kept."`
	Heartbeat duration `group:"Serving" default:"${heartbeat}" help:"Silence before a socket gets a heartbeat. A peer that is silent for two is dropped."`

	CheckAfter    duration `group:"Checking back" default:"${checkAfter}" help:"Age of an undecided half at its first check."`
	CheckInterval duration `group:"Checking back" default:"${checkInterval}" help:"Longest gap between checks. Gaps double from --check-after up to it."`
	CheckMax      int      `group:"Checking back" default:"${checkMax}" help:"Check calls before a transaction is exhausted."`
	CheckTimeout  duration `group:"Checking back" default:"${checkTimeout}" help:"Time allowed for one check call."`
	OnExhausted   string   `group:"Checking back" default:"park" enum:"park,rollback" help:"What becomes of an exhausted transaction: park keeps it, rollback is final."`

	AllowOrigin []origin       `group:"Access" placeholder:"ORIGIN" help:"Admit web pages from these origins, such as https://shop.example."`
	AllowTarget []netip.Prefix `group:"Access" placeholder:"CIDR" help:"Send checks only to addresses in these ranges."`

	LogLevel  slog.Level `group:"Logging" default:"info" help:"Least level to log: debug, info, warn or error."`
	LogFormat string     `group:"Logging" default:"text" enum:"text,json" help:"Format of the log on standard error: text or json."`
}

func serveDefaults() kong.Vars {
	checks := txn.DefaultCheckSettings
	return kong.Vars{
		"retention": api.FormatDuration(broker.DefaultRetention), "heartbeat": api.FormatDuration(ws.DefaultHeartbeat),
		"checkAfter": api.FormatDuration(checks.CheckAfter), "checkInterval": api.FormatDuration(checks.CheckInterval),
		"checkMax": strconv.Itoa(checks.CheckMax), "checkTimeout": api.FormatDuration(checks.CheckTimeout),
	}
}

func (c *serveCommand) Run(ctx context.Context) error {
	if _, err := api.CheckCount("--check-max", &c.CheckMax, 0, txn.MostChecks); err != nil {
		return plain(err)
	}
	config := gateway.Config{
		Listen: c.Listen, Data: c.Data, Retention: time.Duration(c.Retention), Heartbeat: time.Duration(c.Heartbeat),
		Checks: txn.CheckSettings{
			CheckAfter: time.Duration(c.CheckAfter), CheckInterval: time.Duration(c.CheckInterval),
			CheckTimeout: time.Duration(c.CheckTimeout), CheckMax: c.CheckMax, OnExhausted: api.OnExhausted(c.OnExhausted),
		},
		AllowTargets: c.AllowTarget, Version: version(), Log: c.logger(),
	}
	for _, page := range c.AllowOrigin {
		config.AllowOrigins = append(config.AllowOrigins, string(page))
	}
	return gateway.Run(ctx, config)
}

func (c *serveCommand) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// plain drops a problem's code, which is for programs.
func plain(err error) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return errors.New(problem.Detail)
	}
	return err
}

// duration is a flag that reads durations as the API does.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := api.ParseDuration("the value", string(text))
	*d = duration(parsed)
	return plain(err)
}

// origin is a flag that holds a page's origin as browsers send it.
type origin string

func (o *origin) UnmarshalText(text []byte) error {
	page, err := url.Parse(string(text))
	if err != nil || page.Scheme == "" || page.Host == "" || len(page.Path) > 1 {
		return fmt.Errorf("%q is not an origin: give a scheme and a host, as in https://shop.example", text)
	}
	*o = origin(page.Scheme + "://" + page.Host)
	return nil
}
