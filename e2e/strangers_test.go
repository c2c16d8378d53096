package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// openWith opens a bare connection that lasts until the test ends, and sends text on it.
func openWith(t *testing.T, g *gt.Gateway, text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(g.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(gt.Patience))
	_, _ = io.WriteString(conn, text) // the gateway may have closed it
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing it would read it all
	require.NoError(t, err)
	return response.StatusCode
}

func bareGet(path, token string) string {
	return fmt.Sprintf("GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n\r\n", path, token)
}

func TestWithNoLoginAProxiedRequestIsRefused(t *testing.T) {
	locked, open := startWithLogin(t), gt.Start(t)
	for _, header := range []string{"X-Forwarded-For", "forwarded", "X-Real-IP", "Via", "X-Forwarded-Proto", "CF-Connecting-IP"} {
		through := func(g *gt.Gateway) gt.Response {
			request := g.Request("POST", "/tokens", `{"name":"mine","admin":true}`)
			request.Header.Set(header, "203.0.113.7")
			return g.Send(request)
		}
		assert.Contains(t, through(open).Problem(403, api.CodeHostRefused).Detail, "--admin-token")
		through(locked).Expect(201)
	}
	assert.Empty(t, gt.List[api.Token](open, "/tokens"))
}

func TestWrongTokensAreLoggedInOneLineAndLockNobodyOut(t *testing.T) {
	g := startWithLogin(t)
	var guesses sync.WaitGroup
	for i := range 50 {
		guesses.Go(func() { g.Holding(fmt.Sprint("guess-", i)).Do("GET", "/stats", nil).Expect(401) })
	}
	g.Do("GET", "/stats", nil).Expect(200)
	guesses.Wait()
	g.Do("GET", "/stats", nil).Expect(200)
	g.Stop()
	assert.Contains(t, g.Log(), `msg="refused a wrong token or ticket" from=127.0.0.1:`)
	assert.Less(t, strings.Count(g.Log(), "wrong token"), 5)
	assert.NotContains(t, g.Log(), "guess-")
}

func TestConnectionsWithNoTokenGiveWayToThoseWithOne(t *testing.T) {
	g := startWithLogin(t, "--max-connections=20")
	member, _ := g.Subscribe(stockQuery)
	ticket := issueTicket(g, `{"topic":"orders","key":"k"}`)
	for _, opening := range []string{
		"", "POST /half HTTP/1.1\r\n", bareGet("/healthz", ""), bareGet("/ws?topic=orders&ticket="+ticket, ""),
		"POST /half HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100\r\n\r\n{",
	} {
		for range 40 {
			openWith(t, g, opening)
		}
		newcomer := openWith(t, g, bareGet("/stats", rootToken))
		assert.Equal(t, 200, statusOn(t, newcomer), "among connections that sent %q", opening)
		require.NoError(t, newcomer.Close())
	}
	g.Publish("a")
	member.Take("a")
}

func TestConnectionsWithATokenAreNotClosedForOneAnother(t *testing.T) {
	g := startWithLogin(t, "--max-connections=20")
	var statuses []int
	for range 21 {
		statuses = append(statuses, statusOn(t, openWith(t, g, bareGet("/stats", rootToken))))
	}
	assert.Equal(t, []int{200, 503}, statuses[19:])
}

func TestATenantsUnreadBackupsRefuseNobodyElses(t *testing.T) {
	g := startWithLogin(t)
	tenant := func(name string) string { return gt.As[api.Namespace](g.Put("/namespaces/"+name, nil)).Token }
	slow, other := tenant("slow"), tenant("other")
	for range 5 { // more than a connection's buffers hold
		g.Holding(slow).Post("/publish", `{"topic":"scans","body":"`+strings.Repeat("x", 4e6)+`"}`).Expect(201)
	}
	assert.Equal(t, 200, statusOn(t, openWith(t, g, bareGet("/backup", slow))))
	assert.Equal(t, 503, statusOn(t, openWith(t, g, bareGet("/backup", slow))))
	for _, token := range []string{other, rootToken, rootToken} {
		assert.Equal(t, 200, statusOn(t, openWith(t, g, bareGet("/backup", token))))
	}
}

func TestTheGoClientAndTheCommandLineFollowNoRedirect(t *testing.T) {
	g := startWithLogin(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, g.URL+r.RequestURI, http.StatusMovedPermanently)
	}))
	defer proxy.Close()
	for _, command := range [][]string{{"send", "orders", "1"}, {"tx", "list"}, {"tail", "orders"}, {"backup", "--out", filepath.Join(t.TempDir(), "b")}} {
		output, err := gt.Tool(t, append(command, "--url", proxy.URL, "--token", rootToken)...)
		require.Error(t, err, command)
		assert.Regexp(t, "redirects to|status 301", output)
	}
}

func TestTheGoClientMakesTickets(t *testing.T) {
	g := startWithLogin(t)
	gateway, err := client.New(client.Config{URLs: []string{g.URL}, Token: rootToken})
	require.NoError(t, err)
	defer gateway.Close()
	_, err = gateway.Ticket(t.Context(), api.TicketRequest{Topic: "orders"})
	require.ErrorContains(t, err, "wholeTopic")
	issued, err := gateway.Ticket(t.Context(), api.TicketRequest{Topic: "orders", WholeTopic: true})
	require.NoError(t, err)
	tail, _ := g.Holding("").Subscribe("topic=orders&ticket=" + issued.Ticket)
	g.Publish("a")
	tail.Take("a")
}

func TestOneTicketsSocketsLeaveRoomForOtherVisitorsConsumersAndTenants(t *testing.T) {
	g := startWithLogin(t, "--max-connections=100")
	tenant := g.Holding(gt.As[api.Namespace](g.Put("/namespaces/other", nil)).Token)
	ticket := issueTicket(g, `{"topic":"orders","key":"k"}`)
	opened := 0
	for g.Holding("").Dial("topic=orders&ticket="+ticket).Frame().Type == api.FrameReady {
		opened++
	}
	assert.Equal(t, 69, opened)
	again := issueTicket(g, `{"topic":"orders","key":"k","ttl":"1h"}`)
	assert.Equal(t, api.CodeUnavailable, g.Holding("").Dial("topic=orders&ticket="+again).Expect(api.FrameError).Code)
	g.Holding("").Subscribe("topic=orders&ticket=" + issueTicket(g, `{"topic":"orders","key":"another"}`))
	g.Subscribe(stockQuery)
	tenant.Subscribe("topic=orders")
}

func TestOnlyAnAdminSeesTheQueryOfACheckURL(t *testing.T) {
	g := startWithLogin(t, "--check-after=1ms", "--check-max=1")
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer endpoint.Close()
	g.Put("/producers/default", api.ProducerSettings{CheckURL: endpoint.URL + "/check?code=PRIVATE"})
	g.Prepare("a")
	g.AwaitState("a", api.StateParked)
	viewer := granted(g, api.Grant{Viewer: true})
	for _, path := range []string{"/producers", "/producers/default", "/tx/a"} {
		assert.NotContains(t, string(viewer.Do("GET", path, nil).Expect(200).Body), "PRIVATE", path)
	}
	assert.Contains(t, gt.Get[api.Producer](g, "/producers/default").CheckURL, "PRIVATE")
}
