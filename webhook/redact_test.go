package webhook

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACredentialIsRedactedHoweverTheAnswerEscapesIt(t *testing.T) {
	headers := Headers{"Authorization": "Bearer k9/Zq+w&é="}
	for answer, shown := range map[string]string{
		`refused Bearer k9/Zq+w&é=`:                   `refused (hidden)`,
		`{"token":"k9\/Zq+w&\u00e9="}`:                `{"token":"(hidden)"}`,
		`{"token":"Bearer k9/Zq\u002Bw\u0026é="}`:     `{"token":"(hidden)"}`,
		`100% sure: /login?t=k9%2FZq%2Bw%26%C3%A9%3D`: `100% sure: /login?t=(hidden)`,
		`<p>k9/Zq&#43;w&amp;é=</p>`:                   `<p>(hidden)</p>`,
		`{"see":"\/docs?a=%20&amp;b"}`:                `{"see":"\/docs?a=%20&amp;b"}`,
	} {
		assert.Equal(t, shown, headers.Redact(answer))
	}
}

func TestAnExcerptLeavesOutTheQueryThatTheAnswerQuotes(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		http.Error(w, fmt.Sprintf("Route POST:%s not found", request.URL), http.StatusNotFound)
	}))
	defer endpoint.Close()
	reply, err := NewClient(Guard{}, 1).Do(t.Context(), Call{URL: endpoint.URL + "/hook?code=sesame%3D&v=2", Secret: NewSecret(), Timeout: time.Minute})
	require.NoError(t, err)
	assert.Equal(t, "; the body begins: Route POST:/hook?(hidden) not found", reply.Excerpt(nil))
}
