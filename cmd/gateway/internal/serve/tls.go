package serve

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// rereadAfter is how long a certificate is served before its files are read again.
const rereadAfter = time.Second

// certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	config Config

	mutex   sync.Mutex
	current *tls.Certificate
	files   string // their content at the last reading
	readAt  time.Time
}

// loadTLS returns nil if TLS is not configured.
func loadTLS(config Config) (*tls.Config, error) {
	if config.TLSCert == "" {
		return nil, nil
	}
	c := &certificate{config: config, files: "unread"}
	if _, err := c.read(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must be a certificate and its key, in PEM: %w", err)
	}
	return &tls.Config{GetCertificate: c.get, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}, nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.readAt) >= rereadAfter {
		if changed, err := c.read(); err != nil { // perhaps only one of the two has been replaced so far
			c.config.Log.Warn("the TLS files have changed and cannot be used, so the earlier certificate stays", "error", err)
		} else if changed {
			c.config.Log.Info("loaded a new TLS certificate", "expires", c.current.Leaf.NotAfter)
		}
	}
	return c.current, nil
}

// read reports each state of the files once. It drops a BOM, which would hide the first block of a PEM file.
func (c *certificate) read() (changed bool, err error) {
	chain, badChain := os.ReadFile(c.config.TLSCert)
	key, badKey := os.ReadFile(c.config.TLSKey)
	files := string(chain) + string(key)
	if c.readAt = time.Now(); files == c.files {
		return false, nil
	}
	c.files = files
	bom := []byte("\ufeff")
	pair, err := tls.X509KeyPair(bytes.ReplaceAll(chain, bom, nil), bytes.ReplaceAll(key, bom, nil))
	if err = cmp.Or(badChain, badKey, err); err == nil {
		c.current = &pair
	}
	return true, err
}

// secure adds TLS to a listener, if it is configured.
func (g *gateway) secure(listener net.Listener) (_ net.Listener, scheme string) {
	if g.tls == nil {
		return listener, "http"
	}
	return tls.NewListener(listener, g.tls), "https"
}
