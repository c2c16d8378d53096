//go:build !race

// The race detector multiplies memory, so these tests run without it.

package faults_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

const memoryCap = 512 // MiB

// capMemory returns a function that holds the gateway's anonymous memory, from
// now until then, to the cap. Mapped files are the kernel's to drop, and do not count.
func capMemory(t *testing.T, g *gatewaytest.Gateway) (check func()) {
	peak := watch(t, g, func(process procfs.Proc) (int, error) {
		status, err := process.NewStatus()
		return int(status.RssAnon >> 20), err
	})
	return func() {
		most := peak()
		t.Logf("anonymous memory peaked at %d MiB", most)
		assert.Less(t, most, memoryCap)
	}
}

func text(size int) string { return `"` + strings.Repeat("x", size-2) + `"` }

func list(item string, count int) string { return strings.Repeat(item+",", count-1) + item }

// crowd is many badly behaved users of one gateway.
type crowd struct {
	t       *testing.T
	g       *gatewaytest.Gateway
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	client  *http.Client
}

func newCrowd(t *testing.T, g *gatewaytest.Gateway) *crowd {
	c := &crowd{t: t, g: g, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}}
	c.ctx, c.cancel = context.WithTimeout(t.Context(), gatewaytest.Patience)
	t.Cleanup(c.leave)
	return c
}

func (c *crowd) leave() {
	c.cancel()
	c.running.Wait()
	c.client.CloseIdleConnections()
}

// tally counts the answers to a flood. A connection that is cut has none.
type tally struct{ taken, refused, cut atomic.Int64 }

func (t *tally) offered() int64 { return t.taken.Load() + t.refused.Load() + t.cut.Load() }

// flood has each sender repeat a request, heeding no Retry-After, until most have been taken.
func (c *crowd) flood(senders int, most int64, path, body string) *tally {
	answers := &tally{}
	for range senders {
		c.running.Go(func() {
			for c.ctx.Err() == nil && answers.taken.Load() < most {
				request, _ := http.NewRequestWithContext(c.ctx, http.MethodPost, c.g.URL+path, strings.NewReader(body))
				response, err := c.client.Do(request)
				if err != nil {
					answers.cut.Add(1)
					continue
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				if response.StatusCode < 300 {
					answers.taken.Add(1)
					continue
				}
				answers.refused.Add(1)
				if response.StatusCode != http.StatusRequestTimeout {
					assert.Contains(c.t, []int{429, 503}, response.StatusCode)
					assert.NotEmpty(c.t, response.Header.Get("Retry-After"))
				}
			}
		})
	}
	return answers
}

// stall opens connections that send an opening, then a byte now and then, and never read.
func (c *crowd) stall(count int, opening []byte, trickle string) {
	var opened sync.WaitGroup
	for range count {
		opened.Add(1)
		announce := sync.OnceFunc(opened.Done)
		c.running.Go(func() {
			defer announce()
			for c.ctx.Err() == nil {
				conn, err := connect(c.ctx, c.g)
				if err != nil {
					return
				}
				_ = conn.(*net.TCPConn).SetReadBuffer(4096)
				announce()
				for _, err = conn.Write(opening); err == nil; _, err = io.WriteString(conn, trickle) {
					select {
					case <-time.After(time.Second):
					case <-c.ctx.Done():
					}
				}
				_ = conn.Close()
			}
		})
	}
	opened.Wait()
}

func slowRequest(path string, size int) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s", path, size, strings.Repeat(" ", 16<<10))
}

// halves opens transactions ahead of a crowd, so that only their commits meet it.
func halves(g *gatewaytest.Gateway, count int) (ids []string) {
	for len(ids) < count {
		answer := g.Do("POST", "/batch", `{"operations":[`+list(`{"half":{"topic":"orders","body":1}}`, 500)+`]}`).Expect(200)
		for _, result := range gatewaytest.As[api.BatchResults](answer).Results {
			ids = append(ids, result.Transaction.TxID)
		}
	}
	return ids
}

// commitUntil commits singly and in batches, at the first try, and repeats itself if it runs out.
func (c *crowd) commitUntil(ids []string, enough func() bool) {
	const batchSize = 400
	var slowest time.Duration
	for round := 0; round < len(ids)/batchSize || !enough(); round++ {
		require.NoError(c.t, c.ctx.Err())
		started, some := time.Now(), ids[round%(len(ids)/batchSize)*batchSize:][:batchSize]
		c.g.Do("PUT", "/tx/"+some[0], "commit").Expect(200)
		slowest = max(slowest, time.Since(started))
		var batch api.Batch
		for _, id := range some[1:] {
			batch.Operations = append(batch.Operations, api.Operation{Resolve: &api.Resolve{TxID: id, Decision: api.DecisionCommit}})
		}
		for _, result := range gatewaytest.As[api.BatchResults](c.g.Do("POST", "/batch", batch).Expect(200)).Results {
			require.Equal(c.t, 200, result.Status)
		}
	}
	c.t.Logf("the slowest commit took %s", slowest.Round(time.Millisecond))
}

func TestOverloadKeepsMemoryBoundedAndCommitsGoing(t *testing.T) {
	large := `{"topic":"scans","body":` + text(api.MaxBodyBytes) + `}`
	small := `{"operations":[` + list(`{"publish":{"topic":"clicks","body":`+text(100)+`}}`, 1000) + `]}`
	for name, gather := range map[string]func(*crowd) (enough func() bool){
		"bodies of 4 MiB, and readers that never read": func(c *crowd) func() bool {
			c.stall(100, []byte(handshake("topic=scans&from=earliest")), "")
			c.stall(100, []byte(handshake("topic=scans&group=archive&window=10000")), "")
			c.stall(50, []byte("GET /topics/scans/messages HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"), "")
			// Five such requests are let in at once.
			return enoughOf(c, c.flood(300, 60, "/publish", large), 25)
		},
		"full batches": func(c *crowd) func() bool {
			c.stall(100, []byte(handshake("topic=clicks&from=earliest")), "")
			c.stall(10, []byte(handshake("topic=clicks&group=counter&window=10000")), "")
			return enoughOf(c, c.flood(2000, 400, "/batch", small), 200)
		},
		"slow senders": func(c *crowd) func() bool {
			c.stall(200, slowRequest("/half", api.MaxRequestBytes), " ")
			c.stall(200, slowRequest("/batch", 200<<10), " ")
			c.stall(200, slowRequest("/topics/scans/groups/archive/ack", 1<<20), " ")
			c.stall(1000, []byte("POST /half HTTP/1.1\r\nX-Padding: "+strings.Repeat("x", 30<<10)), "x")
			answers := c.flood(50, 40, "/publish", large)
			return func() bool { return answers.offered() >= 100 }
		},
		"frames that never end": func(c *crowd) func() bool {
			// A masked text frame that is a little longer than what follows it.
			const size = 1 << 20
			frame := append(binary.BigEndian.AppendUint64([]byte{0x81, 0xff}, size), 0, 0, 0, 0)
			frame = append(frame, bytes.Repeat([]byte(" "), size-100)...)
			var sent atomic.Int64
			for range 800 {
				socket := c.g.Dial("topic=quiet&group=idle")
				c.running.Go(func() {
					defer sent.Add(1)
					_ = socket.Conn.NetConn().SetWriteDeadline(time.Now().Add(3 * time.Second))
					_, _ = socket.Conn.NetConn().Write(frame)
				})
			}
			return func() bool { return sent.Load() == 800 }
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := gatewaytest.Start(t)
			load := newLoad(t, g, audit.Config{})
			load.run(50)
			g.Do("POST", "/publish", large).Expect(201)
			ids := halves(g, 4000)
			defer capMemory(t, g)()
			c := newCrowd(t, g)
			c.commitUntil(ids, gather(c))
			c.leave()
			require.EqualValues(t, len(ids), gatewaytest.Get[api.Topic](g, "/topics/orders").Messages)
			load.run(50)
			load.check()
		})
	}
}

func enoughOf(c *crowd, answers *tally, taken int64) func() bool {
	return func() bool {
		if answers.taken.Load() < taken {
			return false
		}
		c.t.Logf("%d requests were taken, %d refused and %d cut off", answers.taken.Load(), answers.refused.Load(), answers.cut.Load())
		return true
	}
}
