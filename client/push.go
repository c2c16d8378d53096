package client

import (
	"errors"
	"log/slog"
	"math"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
)

// PushHandler runs handle for each message that the gateway pushes, and refuses any
// request that is not signed with the group's secret, which [Client.PutGroup] returns.
// The handler's result means what it does in [Client.Consume].
func PushHandler(secret string, handle Handler) (http.Handler, error) {
	return signedHandler(secret, func(w http.ResponseWriter, r *http.Request, body []byte) {
		var message api.Delivery
		if json.Unmarshal(body, &message) != nil || message.ID == "" {
			http.Error(w, "the body is not a message with an id", http.StatusBadRequest)
			return
		}
		// net/http would meet a panic by closing the connection, which the gateway takes for an outage.
		failure := handle.recovering(r.Context(), message, slog.Default())
		if failure == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		asked, _ := errors.AsType[nack](failure)
		if delay, _ := api.OptionalWait("delay", asked.delay); asked.delay != nil {
			w.Header().Set("Retry-After", strconv.FormatFloat(max(math.Ceil(delay.Seconds()), 1), 'f', 0, 64))
		}
		if asked.dead {
			w.Header().Set(api.NackHeader, api.NackDead)
		} else if asked.snooze {
			w.Header().Set(api.NackHeader, api.NackSnooze)
		}
		http.Error(w, reasonOf(failure), http.StatusInternalServerError)
	})
}
