package checker

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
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

func TestOnlyA200WithADecisionDecides(t *testing.T) {
	for body, want := range answers {
		assert.Equal(t, want, readAnswer("a", 200, []byte(body)).Decision, "%q", body)
		for _, status := range []int{201, 204, 302, 404, 500} {
			assert.Empty(t, readAnswer("a", status, []byte(body)).Decision, "%d %q", status, body)
		}
	}
	assert.Contains(t, readAnswer("a", 200, []byte("commit"+strings.Repeat(" ", maxAnswerBytes))).Error, "over")
}

func FuzzReadAnswer(f *testing.F) {
	for body := range answers {
		f.Add(200, []byte(body))
	}
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		outcome := readAnswer("a", status, body)
		require.NotEqual(t, outcome.Decision == "", outcome.Error == "", "a decision or else an error")
		require.True(t, outcome.Decision == "" || status == 200 && outcome.Decision.Valid())
		require.True(t, utf8.ValidString(outcome.Error+outcome.Reason))
		require.LessOrEqual(t, len(outcome.Reason), api.MaxReasonBytes)
	})
}
