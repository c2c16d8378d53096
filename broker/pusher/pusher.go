// Package pusher sends a message to a push group's URL: it writes the call, and
// judges the answer.
package pusher

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker/wire"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

var unavailableStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// Request is the call that pushes a stored message. It also returns the message's id.
func Request(address queue.Address, lease *queue.Lease, stored []byte) (call webhook.Call, messageID string) {
	id, _, _ := bytes.Cut(bytes.TrimPrefix(stored, []byte(`{"id":"`)), []byte(`"`))
	// The same for every attempt, and different for each group, since two may share an
	// endpoint that drops repeats. A txId can be used again once retention has removed it.
	hash := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%d", address.Topic, address.Group, id, lease.CommittedAt))
	header := lease.Push.Headers.HTTP()
	api.TraceOfMessage(txn.ReadEnvelope(stored).Headers).AddTo(header)
	message := queue.Message{Entry: &lease.Entry, Stored: stored, Lease: lease}
	return webhook.Call{
		URL: lease.Push.URL, Secret: lease.Push.Secret, Retired: lease.Push.Retired, Timeout: lease.Push.Timeout,
		ID: "msg_" + hex.EncodeToString(hash[:16]), Header: header,
		Body: wire.AppendMessage(make([]byte, 0, len(stored)+wire.EnvelopeBytes), &message, queue.ReceiptsOf(address)),
	}, string(id)
}

// Judge says what a call's reply, or its failure, means for the message.
func Judge(sent webhook.Headers, reply webhook.Reply, err error) queue.PushOutcome {
	outcome := queue.PushOutcome{Result: api.PushResultNacked, Status: reply.Status, Connected: reply.Connected, TimedOut: reply.TimedOut}
	switch reply.Status / 100 {
	case 2: // even if its body then broke off
		outcome.Result = api.PushResultAcked
		return outcome
	case 0:
		outcome.Error = api.Shorten(sent.Redact(err.Error()), webhook.MaxErrorBytes)
		// A connection that breaks is how an outage begins, and how a TCP proxy shows one.
		if !reply.Connected || !reply.TimedOut {
			outcome.Result = api.PushResultUnavailable
		}
		return outcome
	case 3:
		outcome.Error = fmt.Sprintf("status %d: redirects are not followed, so set the final URL", reply.Status)
	default:
		outcome.Error = fmt.Sprintf("status %d%s", reply.Status, reply.Excerpt(sent))
	}
	wish := strings.ToLower(reply.Header.Get(api.NackHeader))
	outcome.Dead, outcome.Snooze = wish == api.NackDead, wish == api.NackSnooze
	if slices.Contains(unavailableStatuses, reply.Status) && !outcome.Dead && !outcome.Snooze {
		outcome.Result = api.PushResultUnavailable
	}
	outcome.RetryAfter = reply.RetryAfter(time.Now())
	return outcome
}
