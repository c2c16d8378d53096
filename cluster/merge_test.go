package cluster

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
)

// passed is a request that has reached the owner, which answers when the test says so.
type passed struct {
	line, token string
	answer      chan func(http.ResponseWriter) error
}

type mergeRig struct {
	*testing.T
	merger
	owner   chan passed
	callers context.Context
	last    *httptest.ResponseRecorder // of the latest send
}

func (r *mergeRig) send(method, path, body string, headers ...string) (outcome func() (int, string, error)) {
	request, response := httptest.NewRequestWithContext(r.callers, method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.last = response
	request.Header.Set("Authorization", "Bearer shop")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	done := make(chan error, 1)
	go func() { done <- r.forward(response, request) }()
	synctest.Wait()
	return func() (int, string, error) {
		err := <-done
		return response.Code, response.Body.String(), err
	}
}

func (r *mergeRig) expect(line string) passed {
	r.Helper()
	synctest.Wait()
	require.NotEmpty(r, r.owner, "waiting for %s", line)
	next := <-r.owner
	require.Equal(r, line, next.line)
	return next
}

func (p passed) reply(status int, body string) {
	p.answer <- func(w http.ResponseWriter) error {
		w.WriteHeader(status)
		_, err := io.WriteString(w, body)
		return err
	}
	synctest.Wait()
}

func withMerger(t *testing.T, test func(r *mergeRig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &mergeRig{T: t, owner: make(chan passed, 16), callers: t.Context()}
		r.lanes, r.pass = map[laneKey]*lane{}, func(w http.ResponseWriter, request *http.Request) error {
			body, _ := io.ReadAll(request.Body)
			p := passed{request.Method + " " + request.URL.Path + " " + string(body), request.Header.Get("Authorization"), make(chan func(http.ResponseWriter) error)}
			r.owner <- p
			select {
			case answer := <-p.answer:
				return answer(w)
			case <-request.Context().Done():
				return errMoving()
			}
		}
		test(r)
		require.Empty(t, r.owner)
		require.Empty(t, r.lanes, "an idle caller costs nothing")
	})
}

// fillLane leaves one request with the owner, which has answered another.
func (r *mergeRig) fillLane(method, path string) passed {
	var taken []passed
	for range placesInLane + 1 { // all go alone: the owner has not yet taken their token
		r.send(method, path, "{}")
		taken = append(taken, r.expect(method+" "+path+" {}"))
	}
	taken[1].reply(200, "")
	return taken[0]
}

func TestHalvesThatMustWaitGoInOneBatch(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	withMerger(t, func(r *mergeRig) {
		first := r.fillLane("POST", "/half")
		stored := r.send("POST", "/half", `{"topic": "a", "body": 1.0}`)
		refused := r.send("POST", "/publish", `{"topic":"b"}`, "traceparent", parent)
		for _, body := range []string{`{"body":1}},{"half":{}`, "\ufeff{}", "[]"} {
			r.send("POST", "/half", body)
			defer r.expect("POST /half "+body).reply(400, "")
		}
		r.send("POST", "/half", "{}", "Authorization", "Bearer other")
		r.expect("POST /half {}").reply(201, "")

		first.reply(201, "")
		batch := r.expect(`POST /batch {"operations":[{"half":{"topic": "a", "body": 1.0}},` +
			`{"publish":{"traceparent":"` + parent + `","tracestate":"","topic":"b"}}]}`)
		require.Equal(t, "Bearer shop", batch.token)
		batch.reply(200, `{"results":[{"status":201,"transaction":{"txId":"x"}},{"status":400,"problem":{"status":400,"code":"invalid_field"}}]}`)

		status, body, err := stored()
		require.NoError(t, err)
		require.Equal(t, 201, status)
		require.JSONEq(t, `{"txId":"x"}`, body)
		status, body, err = refused()
		require.NoError(t, err)
		require.Equal(t, 400, status)
		require.JSONEq(t, `{"status":400,"code":"invalid_field"}`, body)
	})
}

func TestAMergedCallsProblemIsPassedOnAsTheOwnersAnswer(t *testing.T) {
	withMerger(t, func(r *mergeRig) {
		first := r.fillLane("POST", "/half")
		shed := r.send("POST", "/half", `{"body":1}`)
		first.reply(201, "")
		r.expect(`POST /batch {"operations":[{"half":{"body":1}}]}`).reply(200, `{"results":[{"status":429,"problem":{"code":"overloaded"}}]}`)
		status, _, err := shed()
		require.NoError(t, err, "an error would be counted again, and cost the connection its trust")
		require.Equal(t, 429, status)
		require.Equal(t, http.Header{"Content-Type": {"application/problem+json"}, "Retry-After": {"1"}}, r.last.Header())
	})
}

func TestStalledRequestsDoNotHoldUpTheirLane(t *testing.T) {
	withMerger(t, func(r *mergeRig) {
		first := r.fillLane("POST", "/half")
		for range 2 {
			stored := r.send("POST", "/half", `{"body":1}`)
			require.Empty(t, r.owner)
			time.Sleep(longestWait)
			r.expect(`POST /batch {"operations":[{"half":{"body":1}}]}`).reply(200, `{"results":[{"status":201,"transaction":{}}]}`)
			status, _, err := stored()
			require.NoError(t, err)
			require.Equal(t, 201, status)
		}
		first.reply(201, "")
	})
}

func TestASilentOwnerKeepsNeitherACallerWhoLeftNorABatch(t *testing.T) {
	withMerger(t, func(r *mergeRig) {
		first := r.fillLane("POST", "/half")
		stays := r.send("POST", "/half", `{"body":1}`)
		var hangUp context.CancelFunc
		r.callers, hangUp = context.WithCancel(r.callers)
		leaves := r.send("POST", "/half", `{"body":2}`)
		first.reply(201, "")
		r.expect(`POST /batch {"operations":[{"half":{"body":1}},{"half":{"body":2}}]}`)

		started := time.Now()
		hangUp()
		_, _, err := leaves()
		require.Equal(t, errMoving(), err)
		require.Zero(t, time.Since(started))
		_, _, err = stays()
		require.Equal(t, errMoving(), err)
		require.Equal(t, batchTimeout, time.Since(started))
		synctest.Wait()
	})
}

func TestTheCallsOfARefusedBatchGoAlone(t *testing.T) {
	withMerger(t, func(r *mergeRig) {
		first := r.fillLane("PUT", "/tx/a")
		decided := r.send("PUT", "/tx/b", "commit")
		first.reply(200, "")
		r.expect(`POST /batch {"operations":[{"resolve":{"txId":"b","decision":"commit"}}]}`).reply(400, "")
		r.expect("PUT /tx/b commit").reply(200, "own answer")
		_, body, err := decided()
		require.NoError(t, err)
		require.Equal(t, "own answer", body)
	})
}

func TestADecisionSharesABatchWithHalvesAndIsNotShedWithThem(t *testing.T) {
	withMerger(t, func(r *mergeRig) {
		first := r.fillLane("POST", "/half")
		r.send("POST", "/half", `{"body":1}`)
		decided := r.send("PUT", "/tx/b", "commit")
		first.reply(201, "")
		r.expect(`POST /batch {"operations":[{"half":{"body":1}},{"resolve":{"txId":"b","decision":"commit"}}]}`).reply(429, "")
		for range 2 {
			alone := <-r.owner
			alone.reply(map[string]int{`POST /half {"body":1}`: 429, "PUT /tx/b commit": 200}[alone.line], "")
		}
		status, _, err := decided()
		require.NoError(t, err)
		require.Equal(t, 200, status)
	})
}

func TestABatchWithAnUnknownOutcomeIsNotSentAgain(t *testing.T) {
	for status, answer := range map[int]string{200: `{"results":[{"sta`, 502: "<html>", 503: `{"status":503,"code":"unavailable"}`} {
		withMerger(t, func(r *mergeRig) {
			first := r.fillLane("POST", "/publish")
			published := r.send("POST", "/publish", `{"body":1}`)
			first.reply(201, "")
			r.expect(`POST /batch {"operations":[{"publish":{"body":1}}]}`).reply(status, answer)
			_, _, err := published()
			problem := new(api.Problem)
			require.ErrorAs(t, err, &problem)
			require.Equal(t, 503, problem.Status)
		})
	}
}
