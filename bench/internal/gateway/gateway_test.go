package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/site"
)

func TestOneRefusedOperationFailsABatch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"results":[{"status":201},{"status":507,"problem":{"code":"disk_full"}}]}`)
	}))
	defer server.Close()

	s := site.New(t.Context(), &options.Options{Patience: time.Minute})
	g := &Gateway{Endpoint: NewEndpoint(s, &url.URL{Scheme: "http", Host: server.Listener.Addr().String()})}
	err := g.Fill(s, load.Shape{BodyBytes: 100, Topics: 1}, 2)
	require.ErrorContains(t, err, "only 1 of a batch's 2 results")
	require.ErrorContains(t, err, "disk_full")
}

func TestReceiptsAreMatchedToBodiesInAnyOrderOfFields(t *testing.T) {
	l := load.New(site.New(t.Context(), &options.Options{Patience: time.Minute}), load.Shape{BodyBytes: 100, Dead: func(seq uint64) bool { return seq == 1 }})
	defer l.Close()
	frame := fmt.Appendf(nil, `{"messages":[{"body":%s,"receipt":"a"},{"receipt":"b","body":%s},{"receipt":"c","body":%s}]}`,
		l.AppendBody(nil, 0), l.AppendBody(nil, 1), l.AppendBody(nil, 2))
	var buried []string
	ack, _, err := accept(l, []byte("{"), frame, func(receipt []byte) error {
		buried = append(buried, string(receipt))
		return nil
	})
	require.NoError(t, err)
	require.JSONEq(t, `{"receipts":["a","c"]}`, string(ack))
	require.Equal(t, []string{"b"}, buried)

	l.BodyBytes++
	_, _, err = accept(l, nil, frame, nil)
	require.ErrorContains(t, err, "a body that was never sent")
}
