package settings

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

func TestExportTakesFullPagesAndKeepsEachTagAsText(t *testing.T) {
	const groups = 1500
	tags := []string{"paid", "true", "yes", "12", "null", "*", "a, b", "a: b", "#x", "two\nlines"}
	var requests atomic.Int64
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		var answer any = api.ProducerList{}
		switch r.URL.Path {
		case "/topics":
			answer = api.TopicList{Items: []api.Topic{{Name: "orders"}, {Name: "true"}}}
		case "/groups":
			var list api.GroupList
			next, _ := strconv.Atoi(r.FormValue("cursor"))
			limit, _ := strconv.Atoi(r.FormValue("limit"))
			for end := min(next+max(limit, api.DefaultPageItems), groups); next < end; next++ {
				list.Items = append(list.Items, api.Group{Topic: "orders", Name: fmt.Sprint(next), Tags: tags, RetryDelays: []string{"1s", "1m"}})
			}
			if next < groups {
				list.NextCursor = fmt.Sprint(next)
			}
			answer = list
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}))
	defer gateway.Close()
	caller, err := client.New(client.Config{URLs: []string{gateway.URL}})
	require.NoError(t, err)

	var out strings.Builder
	require.NoError(t, Export(t.Context(), caller, &out))
	assert.EqualValues(t, 4, requests.Load())
	assert.Equal(t, groups, strings.Count(out.String(), "retryDelays: [1s, 1m]\n"))
	var read struct {
		Topics map[string]struct {
			Groups map[string]struct{ Tags []any }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(out.String()), &read))
	assert.Contains(t, read.Topics, "true")
	got := read.Topics["orders"].Groups["1499"].Tags
	require.Len(t, got, len(tags))
	for i, tag := range tags {
		assert.Equal(t, tag, got[i])
	}
}
