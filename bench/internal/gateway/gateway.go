// Package gateway starts Halfway, and produces to it and consumes from it at little cost.
package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/site"
)

// A Gateway is one that the benchmark started or was pointed at.
type Gateway struct {
	Endpoint
	PIDs []int

	// These are set only if the benchmark started it.
	site    *site.Site
	command []string
	DataDir string
	Process *proc.Process
}

// Open attaches to --url, or else starts a gateway.
func Open(s *site.Site, args ...string) (*Gateway, error) {
	if s.Options.URL == "" {
		return Start(s, args...)
	}
	address, err := url.Parse(s.Options.URL)
	if err != nil || address.Scheme != "http" || address.Port() == "" {
		return nil, fmt.Errorf("--url %q is not of the form http://HOST:PORT", s.Options.URL)
	}
	g := &Gateway{Endpoint: NewEndpoint(s, &url.URL{Scheme: "http", Host: address.Host})}
	if s.Options.PID != 0 {
		g.PIDs = []int{s.Options.PID}
	}
	return g, g.ready()
}

// Start starts one on an empty directory.
func Start(s *site.Site, args ...string) (g *Gateway, err error) {
	if s.Options.URL != "" {
		return nil, errors.New("this suite must start its own gateways, so it cannot use --url")
	}
	binary := s.Options.Gateway
	if binary == "" {
		if binary, err = s.Build("gateway", "..", "./cmd/gateway"); err != nil {
			return nil, err
		}
	}
	address, err := site.FreeAddress()
	if err != nil {
		return nil, err
	}
	g = &Gateway{site: s}
	if g.DataDir, err = os.MkdirTemp(s.Dir, "data-"); err != nil {
		return nil, err
	}
	if s.Options.Token != "" {
		args = append(args, "--admin-token="+s.Options.Token)
	}
	base := &url.URL{Scheme: "http", Host: address.String()}
	g.Endpoint = NewEndpoint(s, base)
	g.command = slices.Concat([]string{binary, "--listen", base.Host, "--data", g.DataDir}, args, s.Options.GatewayArg)
	return g, g.Serve()
}

// Binary is the path of its program.
func (g *Gateway) Binary() string { return g.command[0] }

// Serve runs the gateway on whatever its directory holds, and returns once it answers.
func (g *Gateway) Serve() (err error) {
	cmd := exec.Command(g.Binary(), g.command[1:]...)
	cmd.Env = g.Environment()
	if g.Process, err = g.site.Start(cmd, syscall.SIGTERM, g.ready); err != nil {
		return err
	}
	g.PIDs = []int{g.Process.PID()}
	return nil
}

// Environment is for the gateway's binary, whichever subcommand it runs.
func (g *Gateway) Environment() []string {
	return slices.Concat(os.Environ(), g.site.Options.GatewayEnv)
}

// Stop also empties the page cache of its files, so that the next start reads the disk.
func (g *Gateway) Stop() error {
	g.client.CloseIdleConnections()
	if err := g.Process.Stop(); err != nil {
		return err
	}
	return proc.Evict(g.DataDir)
}

// ready does not ask /readyz, which on PostgreSQL answers before the namespace has an owner.
func (g *Gateway) ready() error { return g.Call(http.MethodGet, "/producers/default", nil, nil) }

// AnonBytes is its resident memory that no file backs.
func (g *Gateway) AnonBytes() (float64, error) {
	processes, err := proc.Only(g.PIDs...)
	return processes.AnonBytes(), err
}
