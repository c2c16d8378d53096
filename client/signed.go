package client

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/halfway/halfway/api"
)

// maxCallBytes leaves room for what the gateway adds to the largest half.
const maxCallBytes = api.MaxRequestBytes + 1<<20

// signedHandler passes on the gateway's calls, and refuses every other request.
func signedHandler(secret string, serve func(w http.ResponseWriter, r *http.Request, body []byte)) (http.Handler, error) {
	signatures, err := standardwebhooks.NewWebhook(strings.TrimSpace(secret))
	if err != nil {
		return nil, fmt.Errorf("the secret is not the whsec_ value that registering the producer or the push returned: %w", err)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "the gateway's calls are POSTs", http.StatusMethodNotAllowed)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
		if err != nil {
			http.Error(w, "cannot read the call: "+err.Error(), http.StatusBadRequest)
			return
		}
		if err := signatures.Verify(body, r.Header); err != nil {
			http.Error(w, "bad signature, so compare the secret and the clocks: "+err.Error(), http.StatusUnauthorized)
			return
		}
		serve(w, r, body)
	}), nil
}
