package wire

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
)

func TestAnswersAreWhatAnEncoderWrites(t *testing.T) {
	at := time.UnixMilli(1_800_000_000_120).UTC()
	var answers Answers
	var got, want []byte
	for _, tx := range []api.Transaction{
		{TxID: "a", State: api.StatePending, Producer: "default", CreatedAt: at, Warning: api.WarningNoCheckURL},
		{TxID: "_b.1", State: api.StateCommitted, Producer: "shop", CreatedAt: at, DecidedAt: at.Add(time.Second), DecidedBy: api.DecidedByProducer},
		{
			TxID: "c", State: api.StateRolledBack, Producer: "shop", CreatedAt: at.Add(-120 * time.Millisecond), DecidedAt: at.Add(time.Second),
			DecidedBy: api.DecidedByOperator, Reason: "\"späť\"\n<\\>", Checks: 12, Conflict: true, Unchanged: true,
		},
	} {
		encoded, err := json.Marshal(tx)
		require.NoError(t, err)
		got, want = answers.Append(got, &tx), append(want, encoded...)
	}
	require.Equal(t, string(want), string(got))
}
