package faults_test

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// format1 was written by TestMakeFixtures, and is never written again: every later build must open it.
const format1 = "testdata/format1"

// century keeps what the fixtures hold from expiring, whenever the test runs.
const century = "876000h"

// answer is what a GET gave when the fixtures were made, less what depends on the date.
type answer struct {
	Path  string `json:"path"`
	Token string `json:"token"`
	Body  any    `json:"body"`
}

// holds requires all that was there. A later build may show more.
func holds(t *testing.T, was, is any, at string) {
	switch was := was.(type) {
	case map[string]any:
		require.IsType(t, was, is, at)
		for name, value := range was {
			holds(t, value, is.(map[string]any)[name], at+"."+name)
		}
	case []any:
		require.Len(t, is, len(was), at)
		for i, value := range was {
			holds(t, value, is.([]any)[i], at+"[]")
		}
	default:
		require.Equal(t, was, is, at)
	}
}

func recordedAnswers(t *testing.T) (answers []answer) {
	text, err := os.ReadFile(filepath.Join(format1, "answers.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &answers))
	require.NotEmpty(t, answers)
	return answers
}

func opensWhole(t *testing.T, g *gatewaytest.Gateway) {
	for _, was := range recordedAnswers(t) {
		g.Token = was.Token
		holds(t, was.Body, gatewaytest.Get[any](g, was.Path), was.Path)
	}

	// What was under way goes on.
	g.Token = adminToken
	reminder := gatewaytest.Get[api.Transaction](g, "/tx/delayed").Messages[0]
	require.JSONEq(t, `"remind"`, string(reminder.Body))
	require.False(t, reminder.DueAt.IsZero())
	g.Do("POST", "/half", openHalf).Expect(200)
	g.Do("PUT", "/tx/open", "commit").Expect(200)
	g.Do("PUT", "/tx/parked", "commit").Expect(200)
	g.Do("POST", "/tx/conflicting/repair", nil).Expect(200)
	g.Do("POST", "/topics/orders/groups/billing/redrive", "{}").Expect(200)
	member, _ := g.Subscribe("topic=orders&group=billing")
	for owed := map[string]bool{"open": true, "parked": true, "conflicting": true, "dead": true, "unsettled": true}; len(owed) > 0; {
		message := member.Receive(1)[0]
		require.NotEqual(t, "acked", message.TxID)
		delete(owed, message.TxID)
	}
}

func TestADirectoryOfFormat1OpensWhole(t *testing.T) {
	archive, err := zip.OpenReader(filepath.Join(format1, "data.zip"))
	require.NoError(t, err)
	defer archive.Close()
	g := gatewaytest.NewWithLogin(t, "--retention", century)
	require.NoError(t, os.CopyFS(g.Data, archive))
	mustTool(t, "verify", "--data", g.Data)
	g.Start()
	opensWhole(t, g)
	stopAndVerify(t, g)
}

func TestADelayedMessageOfFormat1GoesWithItsTopic(t *testing.T) {
	g := gatewaytest.NewWithLogin(t, "--retention", century)
	restoreInPlace(t, g, filepath.Join(format1, "halfway.backup"))
	g.Token = adminToken
	g.Put("/topics/reminders", "{}")
	g.Delete("/topics/reminders")
	require.True(t, g.Tx("delayed").Messages[0].Removed)
	stopAndVerify(t, g)
}

func TestABackupOfFormat1OpensWhole(t *testing.T) {
	file := filepath.Join(format1, "halfway.backup")
	mustTool(t, "verify", file)
	g := gatewaytest.NewWithLogin(t, "--retention", century)
	restoreInPlace(t, g, file)
	opensWhole(t, g)
	stopAndVerify(t, g)
}
