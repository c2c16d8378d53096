package serve

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/halfway/halfway/store/durable"
)

const adminTokenFile = "admin-token"

// CleanToken drops what an editor or a shell leaves around a token, and refuses
// one that a header cannot carry. The error never quotes it.
func CleanToken(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if token == "" {
		return "", errors.New("the admin token is empty: give a long random one, or none at all")
	}
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", errors.New("the admin token has a space or a character outside ASCII, which clients cannot be relied on to send: give one without")
	}
	return token, nil
}

// adminToken returns the root admin token, or "" for no login. The store must be
// open, so that no other gateway is using the directory.
func adminToken(config Config, address net.Addr) (string, error) {
	if address.(*net.TCPAddr).IP.IsLoopback() {
		return config.AdminToken, nil
	}
	if config.TLSCert == "" {
		config.Log.Warn("tokens and messages cross the network in clear: give --tls-cert and --tls-key, unless a proxy adds TLS")
	}
	if config.AdminToken != "" {
		return config.AdminToken, nil
	}
	path, err := filepath.Abs(filepath.Join(config.Data, adminTokenFile))
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(rand.Text() + "\n")
		err = durable.WriteFile(path, func(file io.Writer) error {
			_, err := file.Write(text)
			return err
		})
	}
	if err != nil {
		return "", fmt.Errorf("keep the admin token: %w", err)
	}
	token, err := CleanToken(string(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	config.Log.Info("requests need a token, and the admin token is in a file", "file", path)
	return token, nil
}
