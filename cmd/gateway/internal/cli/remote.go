// Package cli holds every subcommand but the one that serves.
//
// Every flag would get a HALFWAY_ variable by default. Only those that say where
// the gateway or its data is, and how to get in, keep one: a stray HALFWAY_KEY or
// HALFWAY_TOPIC must not change what is sent or hide what is listed.
package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// patience outlasts a restart, and still tells a person quickly that nothing is there.
const patience = 3 * time.Second

// Remote says where the gateway is.
type Remote struct {
	URL   []string `default:"http://127.0.0.1:8080" help:"The gateway, or several that share a store."`
	Token string   `help:"A token, if the gateway has a login."`
}

// Validate refuses two slips in any of the command's arguments: text that kong
// would garble, and an empty flag. That is usually an unset shell variable, and
// as a filter would match everything.
func (Remote) Validate(parsed *kong.Context) error {
	for _, arg := range parsed.Args {
		if !utf8.ValidString(arg) {
			return errors.New("an argument is not UTF-8 text: set the terminal to UTF-8, and give a binary body with --file")
		}
	}
	for _, step := range parsed.Path {
		if step.Flag != nil && step.Flag.Name != "token" && parsed.FlagValue(step.Flag) == "" {
			return fmt.Errorf("--%s is empty: give a value, or leave it out", step.Flag.Name)
		}
	}
	return nil
}

// with does work with a client, and words its error.
func (r Remote) with(retryFor time.Duration, work func(*client.Client) error) error {
	gateway, err := client.New(client.Config{URLs: r.URL, Token: r.Token, RetryFor: retryFor, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err == nil {
		defer gateway.Close()
		err = work(gateway)
	}
	return explain(err)
}

// explain is oneLine for a call to a gateway, with a hint if none was reached.
func explain(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return oneLine(fmt.Errorf("%w; have this machine trust that authority, on Linux with SSL_CERT_FILE", err))
	}
	_, callFailed := errors.AsType[*url.Error](err)
	if _, writeFailed := errors.AsType[*net.OpError](err); callFailed || writeFailed {
		err = fmt.Errorf("%w; check --url or HALFWAY_URL, and that the gateway runs", err)
	}
	return oneLine(err)
}

// asProducer returns a client for the named producer, or else the token's, once the gateway has shown that it exists.
func (r Remote) asProducer(ctx context.Context, name string, retryFor time.Duration) (*client.Client, error) {
	config := client.Config{URLs: r.URL, Token: r.Token, RetryFor: retryFor}
	gateway, err := client.New(config)
	if err != nil {
		return nil, err
	}
	defer gateway.Close()
	var me api.Caller
	if err := gateway.Do(ctx, http.MethodGet, "/me", nil, &me); err != nil {
		return nil, err
	}
	if config.Producer = cmp.Or(name, me.Producer); config.Producer == "" {
		return nil, errors.New("no token names a producer: give --producer")
	}
	if err := api.CheckName("--producer", config.Producer); err != nil {
		return nil, err
	}
	if err := gateway.Do(ctx, http.MethodGet, "/producers/"+config.Producer, nil, nil); err != nil {
		return nil, err
	}
	return client.New(config)
}
