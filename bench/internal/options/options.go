// Package options holds the benchmark's flags.
package options

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// The bounds of --body. The least has room for a seq.
const (
	minBodyBytes = 32
	MaxBodyBytes = 4 << 20
)

// Options are the command line.
type Options struct {
	Suites []string `arg:"" default:"standard" enum:"all, ${suites}" help:"Suites to run: all, ${suites}."`

	Rows     []string      `enum:"${rows}" placeholder:"ROW" help:"Rows to compare: ${rows}. Default: those that the suite's targets need."`
	Rounds   int           `default:"3" help:"Interleaved rounds; tables show the median."`
	Duration time.Duration `help:"Measured time of each trial. Default: 60s in sustained, standard, delivery, baseline and fence-idle; 20s in orders; 10m in soak; else 5s."`
	Warmup   time.Duration `default:"1s" help:"Load before each measurement."`
	Patience time.Duration `default:"45s" help:"Fail after this long without progress."`
	Dir      string        `default:"/var/tmp" type:"existingdir" help:"Where the fresh data directories go."`

	Producers int           `group:"Load" help:"Transactions in flight, for every row. Default: 64; 800 for /batch and the Go client, and for all in sustained."`
	Body      ByteSize      `group:"Load" default:"1KiB" help:"Size of a body."`
	Topics    int           `group:"Load" default:"1" help:"Topics that messages are spread over."`
	Keys      bool          `group:"Load" default:"true" negatable:"" help:"Give each message a business key."`
	IDs       bool          `group:"Load" name:"ids" default:"true" negatable:"" help:"Give each transaction a random UUID of the caller's."`
	Retention time.Duration `group:"Load" default:"10s" help:"How long messages are kept. The warm-up outlasts it, so that they expire all through the measurement. 0 keeps all."`
	Rate      float64       `group:"Load" help:"Start this many transactions a second (open loop). Default: as fast as answers come; 5,000 in delivery and soak; 2,000 in orders."`
	Window    int           `group:"Load" default:"4096" help:"Unacknowledged messages that the consumer may hold."`

	Gateway    string   `group:"Gateway" type:"existingfile" xor:"gateway" help:"A prebuilt binary. Default: build ../cmd/gateway."`
	GatewayArg []string `group:"Gateway" sep:"none" placeholder:"ARG" help:"An extra argument, as in --gateway-arg=--retention=1h. Repeatable."`
	GatewayEnv []string `group:"Gateway" sep:"none" placeholder:"NAME=VALUE" help:"An extra environment variable. Repeatable."`
	Token      string   `group:"Gateway" help:"An admin token to send. A gateway that the benchmark starts will demand it."`
	URL        string   `group:"Gateway" xor:"gateway" help:"Use this running gateway and start none. The benchmark's topics stay in it."`
	PID        int      `group:"Gateway" name:"pid" help:"The process behind --url, for CPU and memory."`

	Baseline  string        `group:"Suites" type:"existingfile" help:"baseline: another build of the gateway."`
	Filtered  int           `group:"Suites" default:"2000000" help:"filter: messages stored."`
	Backlog   int           `group:"Suites" default:"20000000" help:"backlog: the large backlog; the small one is a tenth."`
	Carried   int           `group:"Suites" default:"1000000" help:"fence-relay: carried rows."`
	FenceRows int           `group:"Suites" default:"10000000" help:"fence-idle: rows in the table."`
	Pushed    int           `group:"Suites" default:"100000" help:"push: stored messages to push."`
	Sockets   int           `group:"Suites" default:"5000" help:"keyed-tails: WebSockets to open."`
	Stored    int           `group:"Suites" default:"10000" help:"calls: transactions at the usual size. Topics, groups and the rest grow with it."`
	Cooldown  time.Duration `group:"Suites" default:"3m" help:"soak: sampling after the load stops."`

	PostgresBin string        `group:"Peers" type:"existingdir" help:"The directory of initdb and postgres. Default: Debian's."`
	JavaHeap    string        `group:"Peers" default:"4g" help:"The heap of RocketMQ's broker."`
	JavaWarmup  time.Duration `group:"Peers" default:"30s" help:"The least warm-up for RocketMQ, whose code is compiled as it runs."`
}

// Validate is called by kong.
func (o *Options) Validate() error {
	if min(o.Rounds, o.Topics, o.Window, o.Filtered, o.Backlog/10, o.Carried, o.FenceRows, o.Pushed, o.Sockets, o.Stored/1000) < 1 || o.Patience <= 0 {
		return errors.New("counts, sizes and --patience must be above zero, and --stored at least 1000")
	}
	if o.Producers < 0 || o.Rate < 0 || o.Duration < 0 || o.Retention < 0 {
		return errors.New("--producers, --rate, --duration and --retention cannot be negative")
	}
	if o.Body < minBodyBytes || o.Body > MaxBodyBytes {
		return fmt.Errorf("--body must be from %s to %s", ByteSize(minBodyBytes), ByteSize(MaxBodyBytes))
	}
	return nil
}

// ByteSize is a flag such as 16KiB.
type ByteSize int

func (b *ByteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	*b = ByteSize(size)
	return err
}

func (b ByteSize) String() string { return humanize.IBytes(uint64(b)) }
