package faults_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

func underLimit(t *testing.T, limit string) *gatewaytest.Gateway {
	g := gatewaytest.New(t)
	g.Command = append([]string{"sh", "-c", "ulimit " + limit + ` && exec "$@"`, "sh"}, g.Command...)
	return g
}

func TestTwoThousandConnectionsUnderALimitOf256LoseNothing(t *testing.T) {
	g := underLimit(t, "-n 256")
	g.Start()
	peak := watch(t, g, procfs.Proc.FileDescriptorsLen)
	load := newLoad(t, g, audit.Config{LargeBody: 64 << 10})
	stop := load.start()
	load.await(100)

	// Checks that hang want descriptors too.
	crowded, disperse := context.WithCancel(t.Context())
	hanging := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-crowded.Done() }))
	defer hanging.Close()
	defer disperse()
	g.Do("PUT", "/producers/slow", api.ProducerSettings{CheckURL: hanging.URL, CheckAfter: new("1ms"), CheckConcurrency: new(500)}).Expect(200)
	half := api.Operation{Half: &api.Half{Producer: new("slow"), Topic: "orders", Body: []byte("1")}}
	g.Do("POST", "/batch", api.Batch{Operations: slices.Repeat([]api.Operation{half}, 500)}).Expect(200)

	openings := []string{"", "GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", handshake("topic=quiet"), "POST /half HTTP/1.1\r\n"}
	for i := range 2000 {
		conn, err := connect(crowded, g)
		require.NoError(t, err)
		_, _ = io.WriteString(conn, openings[i%len(openings)]) // most are turned away
	}
	load.await(500)
	disperse()

	stop()
	load.run(100) // on new connections
	load.check()
	most := peak()
	t.Logf("at most %d descriptors were open", most)
	require.Less(t, most, 256)
	require.NotContains(t, g.Log(), "too many open files")
	g.Restart()
	load.check()
	stopAndVerify(t, g)
}

func TestTooFewOpenFilesAreRefusedAtTheStart(t *testing.T) {
	require.ErrorContains(t, underLimit(t, "-n 40").TryStart(), "ulimit -n")
}
