package handlers

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// promptRefusals are answered at once, so that a person's typing error costs no wait.
	promptRefusals = 10
	refusalDelay   = time.Second
	refusalLogGap  = 10 * time.Second
)

// wrongTokens slows and logs the requests whose credential is wrong. It sees only
// those, so no stranger can use it to slow or lock out a right token.
type wrongTokens struct {
	log      *slog.Logger
	prompt   *rate.Limiter
	logging  rate.Sometimes
	unlogged atomic.Int64
}

func newWrongTokens(log *slog.Logger) *wrongTokens {
	return &wrongTokens{
		log: log, prompt: rate.NewLimiter(rate.Every(refusalDelay), promptRefusals), logging: rate.Sometimes{Interval: refusalLogGap},
	}
}

// note logs at most one line in each refusalLogGap, with nothing that the caller wrote.
func (w *wrongTokens) note(request *http.Request, o *operation) {
	w.unlogged.Add(1)
	w.logging.Do(func() {
		w.log.Warn("refused a wrong token or ticket", "from", request.RemoteAddr, "operation", o.ID, "sinceLastLogged", w.unlogged.Swap(0))
	})
}

func (w *wrongTokens) slow(ctx context.Context) {
	if !w.prompt.Allow() {
		select {
		case <-time.After(refusalDelay):
		case <-ctx.Done():
		}
	}
}
