package webhook

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/halfway/halfway/api"
)

const (
	maxURLBytes  = 2048
	secretPrefix = "whsec_"
)

// CheckURL refuses a URL that calls cannot be sent to.
func CheckURL(field, text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return api.Invalidf(field, `is not a whole http or https URL: give one such as "http://127.0.0.1:9000/halfway"`)
	}
	if parsed.User != nil {
		return api.Invalidf(field, "holds a user name or password, which listings would show: leave it out, and verify the call's signature or set an Authorization header")
	}
	return api.CheckSize(field, len(text), maxURLBytes)
}

// CheckSecret refuses a secret that cannot sign. It lets an empty one pass.
func CheckSecret(field, secret string) error {
	encoded, prefixed := strings.CutPrefix(secret, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if secret != "" && (!prefixed || err != nil || len(key) < 24 || len(key) > 64) {
		return api.Invalidf(field, `is not "whsec_" and 24 to 64 bytes in base64: mend it, or leave it out to have one generated`)
	}
	return nil
}

// NewSecret generates a signing secret.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// SecretAfter is what a dry run shows of a secret: a mark if it replaces the stored one, and else nothing.
func SecretAfter(stored, secret string) string {
	if stored != "" && secret != stored {
		return api.ChangedValue
	}
	return ""
}
