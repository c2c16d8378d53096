package handlers

import (
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/handlers/metrics"
)

func TestOnlyWrongTokensWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		handler, err := New(Config{
			Namespaces: &node{}, AdminToken: rootToken, Metrics: metrics.New("test"), Log: slog.New(slog.NewTextHandler(&log, nil)),
		})
		require.NoError(t, err)
		timeOf := func(token string, status int) time.Duration {
			request, answer, started := httptest.NewRequestWithContext(t.Context(), "GET", "/metrics", nil), httptest.NewRecorder(), time.Now()
			request.Header.Set("Authorization", "Bearer "+token)
			handler.ServeHTTP(answer, request)
			require.Equal(t, status, answer.Code)
			return time.Since(started)
		}
		assert.Zero(t, timeOf("mistyped", 401))
		for _, guess := range []string{"guess", "hw_default.id.secret"} {
			var spent time.Duration
			for range 100 {
				spent += timeOf(guess, 401)
				assert.Zero(t, timeOf(rootToken, 200))
			}
			assert.GreaterOrEqual(t, spent, 45*time.Second)
		}
		assert.InDelta(t, 10, strings.Count(log.String(), "wrong token"), 2)
	})
}
