package client_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// These tests run on a fake clock, against a transport that opens no connection.

const pending = `{"txId":"a","state":"pending"}`

func answer(status int, body string, header ...string) (*http.Response, error) {
	response := &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body)), Header: http.Header{}}
	if len(header) > 0 {
		response.Header.Set(header[0], header[1])
	}
	return response, nil
}

func TestRetryAfterIsHonouredOnceEveryGatewayHasFailed(t *testing.T) {
	for status, want := range map[int][]string{
		http.StatusServiceUnavailable: {"a 0s", "b 0s", "a 3s"},
		http.StatusTooManyRequests:    {"a 0s", "a 3s", "a 6s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls []string
			began := time.Now()
			c := connect(t, through(func(r *http.Request) (*http.Response, error) {
				if calls = append(calls, r.Host+" "+time.Since(began).Truncate(time.Second).String()); len(calls) < 3 {
					return answer(status, `{"code":"unavailable"}`, "Retry-After", "3")
				}
				return answer(http.StatusCreated, pending)
			}), "http://a", "http://b")
			_, err := c.Half(t.Context(), order("k"))
			require.NoError(t, err)
			require.Equal(t, want, calls)
		})
	}
}

func TestCallsGiveUpOnAFrozenGateway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, through(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}), "http://a")
		var all sync.WaitGroup
		began := time.Now()
		for range 100 {
			all.Go(func() {
				sent, err := c.Publish(t.Context(), api.Half{Topic: "orders", BodyBase64: make([]byte, 400<<10)})
				assert.ErrorIs(t, err, client.ErrUnavailable)
				assert.NotEmpty(t, sent.TxID)
				assert.WithinRange(t, time.Now(), began.Add(28*time.Second), began.Add(time.Minute))
			})
		}
		all.Wait()
	})
}

func TestCallersInAHurryStillLeaveAFrozenGateway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, through(func(r *http.Request) (*http.Response, error) {
			if r.Host == "b" {
				return answer(http.StatusCreated, pending)
			}
			<-r.Context().Done()
			return nil, r.Context().Err()
		}), "http://a", "http://b")
		for _, want := range []error{client.ErrUnavailable, nil} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := c.Half(ctx, order("k"))
			cancel()
			require.ErrorIs(t, err, want)
		}
	})
}

func TestConcurrentCallsMergeWithinTheLimitsAndWithNoTimer(t *testing.T) {
	for name, test := range map[string]struct {
		calls, bodyBytes, proxyLimit, mostRequests int
	}{
		"many":                 {2500, 1, api.MaxRequestBytes, 7},
		"large":                {40, 300 << 10, 1 << 20, 22},
		"refused by the proxy": {40, 1 << 10, 4 << 10, 41},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				open, requests := make(chan struct{}), make(chan int, test.calls+1)
				c := connect(t, through(func(r *http.Request) (*http.Response, error) {
					<-open
					var batch api.Batch
					assert.NoError(t, json.NewDecoder(r.Body).Decode(&batch))
					requests <- len(batch.Operations)
					if int(r.ContentLength) > test.proxyLimit {
						return answer(http.StatusRequestEntityTooLarge, "<html>")
					} else if r.URL.Path != "/batch" {
						return answer(http.StatusCreated, pending)
					}
					var results api.BatchResults
					for _, op := range batch.Operations {
						results.Results = append(results.Results, api.Result{Transaction: &api.Transaction{Producer: *op.Half.TxID}})
					}
					text, _ := json.Marshal(results)
					return answer(http.StatusOK, string(text))
				}), "http://a")
				var all sync.WaitGroup
				began := time.Now()
				for range test.calls {
					all.Go(func() {
						sent, err := c.Half(t.Context(), api.Half{Topic: "orders", BodyBase64: make([]byte, test.bodyBytes)})
						assert.NoError(t, err)
						assert.Contains(t, []string{"", sent.TxID}, sent.Producer, "each caller gets its own result")
					})
				}
				synctest.Wait()
				close(open)
				all.Wait()
				require.Zero(t, time.Since(began))
				require.LessOrEqual(t, len(requests), test.mostRequests)
				for len(requests) > 0 {
					require.LessOrEqual(t, <-requests, api.MaxOperations)
				}
			})
		})
	}
}

func TestAnotherServersAnswerIsNoSuccess(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
	}{{200, "<html>"}, {200, "{}"}, {404, "not here"}, {301, ""}} {
		c := connect(t, through(func(*http.Request) (*http.Response, error) {
			return answer(test.status, test.body, "Location", "/elsewhere")
		}), "http://a")
		_, err := c.Publish(t.Context(), order("k"))
		require.Equal(t, client.CodeUnexpectedAnswer, client.Code(err))
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, config := range map[string]client.Config{
		"http://HOST:PORT": {URLs: []string{"localhost:8080"}},
		"login":            {URLs: []string{"http://me:secret@a"}},
		"line break":       {Token: "a\nb"},
		"producer":         {Producer: "my shop"},
	} {
		_, err := client.New(config)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
}
