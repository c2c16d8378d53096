// Package checker makes the webhook calls that ask a producer about a half.
package checker

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/txn"
)

const (
	maxAnswerBytes = 64 << 10
	maxErrorBytes  = 300
	excerptBytes   = 120
	idleTimeout    = 30 * time.Second
)

// Checker calls check URLs.
type Checker struct{ transport *http.Transport }

// New makes a checker that keeps up to maxIdle connections between calls. It uses
// no proxy and follows no redirect, since either would get round the guard.
func New(guard Guard, maxIdle int) *Checker {
	dialer := &net.Dialer{Control: guard.control}
	return &Checker{transport: &http.Transport{
		DialContext:            withinCall(dialer.DialContext),
		DialTLSContext:         withinCall((&tls.Dialer{NetDialer: dialer}).DialContext),
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxAnswerBytes,
		DisableCompression:     true,
	}}
}

type (
	dial        = func(ctx context.Context, network, address string) (net.Conn, error)
	deadlineKey struct{}
)

// withinCall ends a dial when its call's time is up. net/http would let it run
// on, and a silent producer would hold far more sockets than it has calls.
func withinCall(unbounded dial) dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithDeadline(ctx, ctx.Value(deadlineKey{}).(time.Time))
		defer cancel()
		return unbounded(ctx, network, address)
	}
}

// Call asks about one transaction, whose stored messages are given.
func (c *Checker) Call(ctx context.Context, check txn.Check, messages [][]byte) txn.Outcome {
	deadline := time.Now().Add(check.Timeout)
	ctx, cancel := context.WithDeadline(context.WithValue(ctx, deadlineKey{}, deadline), deadline)
	defer cancel()
	request, err := NewRequest(ctx, check, messages)
	if err != nil {
		return txn.Outcome{Error: clip(err.Error(), maxErrorBytes)}
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return failure(ctx, check, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if err != nil {
		outcome := failure(ctx, check, err)
		outcome.Status = response.StatusCode
		return outcome
	}
	return readAnswer(check.TxID, response.StatusCode, body)
}

// NewRequest builds a check call, signed as Standard Webhooks.
func NewRequest(ctx context.Context, check txn.Check, messages [][]byte) (*http.Request, error) {
	payload := fmt.Appendf(make([]byte, 0, 512+check.Bytes), `{"txId":%q,"producer":%q,"attempt":%d,"createdAt":%q,"messages":[`,
		check.TxID, check.Producer, check.Attempt, check.CreatedAt.Format(time.RFC3339Nano))
	for i, message := range messages {
		if i > 0 {
			payload = append(payload, ',')
		}
		payload = append(payload, message...)
	}
	payload = append(payload, "]}"...)

	signer, err := standardwebhooks.NewWebhook(check.Secret)
	if err != nil {
		return nil, err
	}
	// A new id each time, or a receiver that drops repeats would drop every later check.
	id, now := "check_"+rand.Text(), time.Now()
	signature, err := signer.Sign(id, now, payload)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, check.URL, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "halfway")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	// Lets net/http send it again if the producer had just closed an idle connection. Nil is not sent.
	request.Header["Idempotency-Key"] = nil
	return request, nil
}

func failure(ctx context.Context, check txn.Check, err error) txn.Outcome {
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		return txn.Outcome{Called: true, Error: "timeout: no answer within " + api.FormatDuration(check.Timeout)}
	}
	ours := ctx.Err() != nil || errors.Is(err, errRefused) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
	return txn.Outcome{Called: !ours, Error: clip(err.Error(), maxErrorBytes)}
}

// readAnswer judges a check URL's reply. Only a 200 with a decision is an answer.
func readAnswer(txID string, status int, body []byte) txn.Outcome {
	outcome := txn.Outcome{Called: true, Status: status}
	var answer api.CheckAnswer
	var err error
	if word, bare := strictjson.Word(body); bare {
		answer.Decision = api.Decision(word)
	} else {
		err = strictjson.DecodeKnown(body, &answer)
	}
	decision, notDecision := api.ParseDecision(string(answer.Decision))
	switch {
	case status >= 300 && status < 400:
		outcome.Error = fmt.Sprintf("status %d: redirects are not followed, so register the final URL", status)
	case status != http.StatusOK:
		outcome.Error = fmt.Sprintf("status %d, where only 200 is an answer%s", status, excerpt(body))
	case len(body) > maxAnswerBytes:
		outcome.Error = fmt.Sprintf("the answer is over %d bytes%s", maxAnswerBytes, excerpt(body))
	case err != nil || notDecision != nil:
		outcome.Error = `the answer is not {"decision":"commit"}, "rollback" or "unknown"` + excerpt(body)
	case answer.TxID != "" && answer.TxID != txID:
		outcome.Error = fmt.Sprintf("the answer is about another transaction, %.128q", answer.TxID)
	default:
		outcome.Decision, outcome.Reason = decision, clip(answer.Reason, api.MaxReasonBytes)
	}
	return outcome
}

func excerpt(body []byte) string {
	if body = strictjson.Trim(body); len(body) == 0 {
		return "; the body is empty"
	}
	return "; the body begins: " + clip(string(body), excerptBytes)
}

func clip(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }
