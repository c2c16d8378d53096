package strictjson_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/txn"
)

func requireUsersFault(t *testing.T, err error) {
	t.Helper()
	var problem *api.Problem
	require.ErrorAs(t, err, &problem)
	require.Contains(t, []int{400, 413}, problem.Status)
	require.True(t, utf8.ValidString(problem.Detail+problem.Field), "%q", problem.Detail)
}

func FuzzHalf(f *testing.F) {
	f.Add([]byte(`{"topic":"orders","key":"\"é\u2028","headers":{"a":"\\"},"body":{ "n": 1.0 }}`))
	f.Add([]byte("\ufeff{\"txId\":\"a\",\r\n\"messages\":[{\"topic\":\"t\",\"bodyBase64\":\"\"},{\"topic\":\"t\",\"body\":[[\"]\"]],\"delay\":\"1d\"}]}"))
	f.Add([]byte(`{"topic":"t","topic":"u","body":null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var sent api.Half
		var half *txn.Half
		err := strictjson.Decode(text, &sent)
		if err == nil {
			half, err = txn.ParseHalf(&sent, api.Trace{})
		}
		if err != nil {
			requireUsersFault(t, err)
			return
		}
		// A second decoder says what was sent.
		var want struct {
			api.Message
			Messages                   []api.Message
			TxID, Producer, CheckAfter *string
		}
		second := json.NewDecoder(bytes.NewReader(strictjson.Trim(text)))
		if second.DisallowUnknownFields(); second.Decode(&want) != nil {
			return // a spelling that only the first knows, such as tx_id
		}
		if want.Messages == nil {
			want.Messages = []api.Message{want.Message}
		}
		require.Len(t, half.Bodies, len(want.Messages))
		for i, message := range want.Messages {
			var got api.Message
			require.NoError(t, json.Unmarshal(half.Bodies[i], &got))
			require.True(t, maps.Equal(message.Headers, got.Headers))
			if message.BodyBase64 != nil {
				message.Body = nil
			}
			message.Delay, message.Headers = nil, got.Headers
			require.Equal(t, message, got)
		}
	})
}

func FuzzConsumerFrame(f *testing.F) {
	group := queue.Address{Topic: "orders", Group: "stock"}
	receipt := string(queue.ReceiptsOf(group).Append(nil, queue.Receipt{}))
	f.Add([]byte(`{"type":"ack","receipts":["` + receipt + `"],"ref":"1"}`))
	f.Add([]byte(`{"type":"nack","receipts":["` + receipt + `"],"delay":"1.5s","reason":"r","dead":true}`))
	f.Add([]byte(`{"type":"extend","receipts":["",null]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var frame api.ConsumerFrame
		err := strictjson.Decode(text, &frame)
		if err == nil {
			_, err = queue.ParseSettlement(group, frame)
		}
		if err != nil {
			requireUsersFault(t, err)
			return
		}
		require.Contains(t, []string{"ack", "nack", "extend"}, frame.Type)
		for _, accepted := range frame.Receipts {
			require.Equal(t, receipt, accepted, "a mangled receipt passed")
		}
	})
}
