package cluster

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
)

// The owner takes other spellings of a name. If one of them replaced a field that merging
// adds, a decision could reach another transaction. A refused batch goes again, call by call.
func TestABodyCannotReplaceWhatMergingAdds(t *testing.T) {
	for _, c := range []struct {
		method, path, body string
		taken              bool
	}{
		{"PUT", "/tx/a", `{"decision":"commit"}`, true},
		{"PUT", "/tx/a", `{"decision":"commit","txId":"b"}`, false},
		{"PUT", "/tx/a", `{"decision":"commit","tx_id":"b"}`, false},
		{"POST", "/half", `{"topic":"t"}`, true},
		{"POST", "/half", `{"topic":"t","TraceParent":null}`, false},
		{"POST", "/half", `{"topic":"t","trace_state":"a=b"}`, false},
	} {
		request := httptest.NewRequestWithContext(t.Context(), c.method, c.path, strings.NewReader(c.body))
		request.Header.Set(api.TraceParent, "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
		call, mergeable := singleCallOf(request)
		require.True(t, mergeable)
		err := strictjson.Decode([]byte(`{"operations":[`+string(call.operation(request))+`]}`), new(api.Batch))
		require.Equal(t, c.taken, err == nil, "%s: %v", c.body, err)
	}
}
