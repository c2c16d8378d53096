package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

type options struct {
	Suites []string `arg:"" default:"standard" enum:"all, ${suites}" help:"Suites to run: all, ${suites}."`

	Rows     []string      `enum:"all, ${rows}" placeholder:"ROW" help:"Rows to compare: all, ${rows}. Default: those that need only Go."`
	Rounds   int           `default:"3" help:"Interleaved rounds; tables show the median."`
	Duration time.Duration `help:"Measured time of each trial. Default: 5s; 60s in the suite sustained; 10m in soak."`
	Warmup   time.Duration `default:"1s" help:"Load before each measurement."`
	Patience time.Duration `default:"45s" help:"Fail after this long without progress."`
	Dir      string        `default:"/var/tmp" type:"existingdir" help:"Where the fresh data directories go."`

	Producers int      `group:"Load" help:"Transactions in flight, for every row. Default: 64, and 800 for /batch."`
	Body      byteSize `group:"Load" default:"1KiB" help:"Size of a body."`
	Topics    int      `group:"Load" default:"1" help:"Topics that messages are spread over."`
	Keys      bool     `group:"Load" help:"Give each message a business key."`
	IDs       bool     `group:"Load" name:"ids" help:"Give each transaction a random id of the caller's."`
	Rate      float64  `group:"Load" help:"Start this many transactions a second (open loop). Default: as fast as answers come."`
	Window    int      `group:"Load" default:"4096" help:"Unacknowledged messages that the consumer may hold."`

	Gateway    string   `group:"Gateway" type:"existingfile" xor:"gateway" help:"A prebuilt binary. Default: build ../cmd/gateway."`
	GatewayArg []string `group:"Gateway" sep:"none" placeholder:"ARG" help:"An extra argument, as in --gateway-arg=--retention=1h. Repeatable."`
	GatewayEnv []string `group:"Gateway" sep:"none" placeholder:"NAME=VALUE" help:"An extra environment variable. Repeatable."`
	Token      string   `group:"Gateway" help:"An admin token to send. A gateway that the benchmark starts will demand it."`
	TLS        bool     `group:"Gateway" xor:"tls" help:"Serve and connect with TLS, on a certificate made for the run."`
	URL        string   `group:"Gateway" xor:"gateway,tls" help:"Use this running gateway and start none. The benchmark's topics stay in it."`
	PID        int      `group:"Gateway" name:"pid" help:"The process behind --url, for CPU and memory."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if min(o.Rounds, o.Topics, o.Window) < 1 || o.Patience <= 0 {
		return errors.New("counts, sizes and --patience must be above zero")
	}
	if o.Producers < 0 || o.Rate < 0 || o.Duration < 0 {
		return errors.New("--producers, --rate and --duration cannot be negative")
	}
	if o.Body < minBodyBytes || o.Body > maxBodyBytes {
		return fmt.Errorf("--body must be from %s to %s", byteSize(minBodyBytes), byteSize(maxBodyBytes))
	}
	return nil
}

// shape is the load that the flags ask for.
func (o *options) shape() shape {
	return shape{
		producers: o.Producers, bodyBytes: int(o.Body), topics: o.Topics, keys: o.Keys, ids: o.IDs,
		rate: o.Rate, window: o.Window, warmup: o.Warmup, duration: cmp.Or(o.Duration, 5*time.Second),
	}
}

type byteSize int

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	*b = byteSize(size)
	return err
}

func (b byteSize) String() string { return humanize.IBytes(uint64(b)) }
