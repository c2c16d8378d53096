package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/halfway/halfway/bench/internal/proc"
)

// A gateway is one that the benchmark started or was pointed at.
type gateway struct {
	endpoint
	pids []int

	// These are set only if the benchmark started it.
	site     *site
	command  []string
	dataDir  string
	certFile string
	process  *proc.Process
}

// An endpoint is an HTTP server and how to get in.
type endpoint struct {
	url    *url.URL
	token  string
	tls    *tls.Config // nil trusts the system's roots
	client *http.Client
}

// openGateway attaches to --url, or else starts a gateway.
func openGateway(s *site, args ...string) (*gateway, error) {
	if s.opts.URL == "" {
		return startGateway(s, args...)
	}
	address, err := url.Parse(s.opts.URL)
	if err != nil || address.Port() == "" {
		return nil, fmt.Errorf("--url %q is not of the form http://HOST:PORT", s.opts.URL)
	}
	g := &gateway{endpoint: newEndpoint(s, &url.URL{Scheme: address.Scheme, Host: address.Host}, nil)}
	if s.opts.PID != 0 {
		g.pids = []int{s.opts.PID}
	}
	return g, g.ready()
}

// startGateway starts one on an empty directory.
func startGateway(s *site, args ...string) (g *gateway, err error) {
	if s.opts.URL != "" {
		return nil, errors.New("this suite must start its own gateways, so it cannot use --url")
	}
	binary := s.opts.Gateway
	if binary == "" {
		if binary, err = s.build("gateway", "..", "./cmd/gateway"); err != nil {
			return nil, err
		}
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	g = &gateway{site: s}
	if g.dataDir, err = os.MkdirTemp(s.dir, "data-"); err != nil {
		return nil, err
	}
	if s.opts.Token != "" {
		args = append(args, "--admin-token="+s.opts.Token)
	}
	base := &url.URL{Scheme: "http", Host: address.String()}
	var trust *tls.Config
	if s.opts.TLS {
		g.certFile = g.dataDir + ".pem"
		if trust, err = writeCertificate(g.certFile); err != nil {
			return nil, err
		}
		base.Scheme, args = "https", append(args, "--tls-cert", g.certFile, "--tls-key", g.certFile)
	}
	g.endpoint = newEndpoint(s, base, trust)
	g.command = slices.Concat([]string{binary, "--listen", base.Host, "--data", g.dataDir}, args, s.opts.GatewayArg)
	return g, g.serve()
}

// serve runs the gateway on whatever its directory holds, and returns once it answers.
func (g *gateway) serve() (err error) {
	cmd := exec.Command(g.command[0], g.command[1:]...)
	cmd.Env = g.environment()
	if g.process, err = g.site.start(cmd, syscall.SIGTERM, g.ready); err != nil {
		return err
	}
	g.pids = []int{g.process.PID()}
	return nil
}

// environment is for the gateway's binary, whichever subcommand it runs.
func (g *gateway) environment() []string {
	return slices.Concat(os.Environ(), []string{"SSL_CERT_FILE=" + g.certFile}, g.site.opts.GatewayEnv)
}

// stop also empties the page cache of its files, so that the next start reads the disk.
func (g *gateway) stop() error {
	g.client.CloseIdleConnections()
	if err := g.process.Stop(); err != nil {
		return err
	}
	return proc.Evict(g.dataDir)
}

func (g *gateway) restart() error {
	if err := g.stop(); err != nil {
		return err
	}
	return g.serve()
}

// ready does not ask /readyz, which on PostgreSQL answers before the namespace has an owner.
func (g *gateway) ready() error { return g.call(http.MethodGet, "/producers/default", nil, nil) }

func newEndpoint(s *site, base *url.URL, trust *tls.Config) endpoint {
	client := &http.Client{Timeout: s.opts.Patience, Transport: &http.Transport{TLSClientConfig: trust}}
	return endpoint{url: base, token: s.opts.Token, tls: trust, client: client}
}

func (e *endpoint) header() http.Header {
	if e.token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + e.token}}
}

// object is a JSON object for call.
type object = map[string]any

// call is for set-up and checks, where speed does not matter. Body and answer may be nil.
func (e *endpoint) call(method, path string, body object, answer any) (err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, e.url.String()+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header = e.header()
	response, err := e.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 != 2:
		return fmt.Errorf("%s %s answered %d: %.500s", method, path, response.StatusCode, reply)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(reply, answer)
}

func groupPath(topic, group string) string { return "/topics/" + topic + "/groups/" + group }

func (e *endpoint) putGroup(topics []string, group string, settings object) error {
	return e.callGroup(http.MethodPut, topics, group, settings)
}

func (e *endpoint) deleteGroup(topics []string, group string) error {
	return e.callGroup(http.MethodDelete, topics, group, nil)
}

func (e *endpoint) callGroup(method string, topics []string, group string, body object) error {
	for _, topic := range topics {
		if err := e.call(method, groupPath(topic, group), body, nil); err != nil {
			return err
		}
	}
	return nil
}
