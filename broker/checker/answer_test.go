package checker

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

var answers = map[string]api.Decision{
	`{"decision":"commit"}`:                        "commit",
	"\ufeff{ \"decision\": \"ROLLBACK\" }\r\n":     "rollback",
	`{"decision":"unknown","txId":"a","rows":[1]}`: "unknown",
	`{"decision":"commit","txId":null}`:            "commit",
	"Commit\n":                                     "commit",
	`"rollback"`:                                   "rollback",

	``: "", `{}`: "", `null`: "", `true`: "", `OK`: "", `not commit`: "", `["commit"]`: "", "\xffcommit": "",
	`{"decision":"commit","txId":"b"}`:            "",
	`{"decision":"commit","decision":"rollback"}`: "",
	`{"decision":"commit"} trailing`:              "",
	`{"decision":"commit"`:                        "",
	`{"result":{"decision":"commit"}}`:            "",
}

func TestOnlyA2xxWithADecisionDecides(t *testing.T) {
	for body, want := range answers {
		for _, status := range []int{200, 201, 202} {
			assert.Equal(t, want, readAnswer(txn.Check{TxID: "a"}, webhook.Reply{Status: status, Body: []byte(body)}).Decision, "%d %q", status, body)
		}
		for _, status := range []int{101, 302, 404, 500} {
			assert.Empty(t, readAnswer(txn.Check{TxID: "a"}, webhook.Reply{Status: status, Body: []byte(body)}).Decision, "%d %q", status, body)
		}
	}
	assert.Contains(t, readAnswer(txn.Check{TxID: "a"}, webhook.Reply{Status: 200, Body: []byte("commit"), Truncated: true}).Error, "over")
	assert.Contains(t, readAnswer(txn.Check{TxID: "a"}, webhook.Reply{Status: 200, Body: []byte("{\"decision\":\"commit\",\"reason\":\"caf\xe9\"}")}).Error, "UTF-8")
}

func FuzzReadAnswer(f *testing.F) {
	for body := range answers {
		f.Add(200, []byte(body))
	}
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		outcome := readAnswer(txn.Check{TxID: "a"}, webhook.Reply{Status: status, Body: body})
		require.NotEqual(t, outcome.Decision == "", outcome.Error == "", "a decision or else an error")
		require.True(t, outcome.Decision == "" || status/100 == 2 && outcome.Decision.Valid())
		require.True(t, utf8.ValidString(outcome.Error+outcome.Reason))
		require.LessOrEqual(t, len(outcome.Reason), api.MaxReasonBytes)
	})
}
