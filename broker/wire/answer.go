package wire

import (
	"strconv"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/txn"
)

// Answers writes the transactions that answer halves and decisions. There are two for
// every transaction, and an encoder that uses reflection took 4% of the gateway's time under load.
// The zero value is ready to use.
type Answers struct{ createdAt, decidedAt formattedTime }

// Append appends what json.Marshal would, for a transaction with only the fields of such an answer.
func (a *Answers) Append(out []byte, tx *api.Transaction) []byte {
	out = strconv.AppendInt(append(out, `{"checks":`...), int64(tx.Checks), 10)
	out = strconv.AppendBool(append(out, `,"conflict":`...), tx.Conflict)
	out = a.createdAt.append(append(out, `,"createdAt":`...), tx.CreatedAt)
	if !tx.DecidedAt.IsZero() {
		out = a.decidedAt.append(append(out, `,"decidedAt":`...), tx.DecidedAt)
	}
	out = appendIfSet(out, `,"decidedBy":`, string(tx.DecidedBy))
	out = appendName(out, `,"producer":"`, tx.Producer)
	out = appendIfSet(out, `,"reason":`, tx.Reason)
	out = appendName(out, `,"state":"`, string(tx.State))
	out = appendName(out, `,"txId":"`, tx.TxID)
	if tx.Unchanged {
		out = append(out, `,"unchanged":true`...)
	}
	return append(appendIfSet(out, `,"warning":`, tx.Warning), '}')
}

// appendName is for text that has been checked, and needs no escapes.
func appendName(out []byte, opening, name string) []byte {
	return append(append(append(out, opening...), name...), '"')
}

func appendIfSet(out []byte, opening, text string) []byte {
	if text == "" {
		return out
	}
	return txn.AppendString(append(out, opening...), text)
}

// formattedTime remembers the last time that it wrote, since the transactions of a batch share theirs.
type formattedTime struct {
	time time.Time
	json []byte
}

func (f *formattedTime) append(out []byte, t time.Time) []byte {
	if f.json != nil && f.time.Equal(t) {
		return append(out, f.json...)
	}
	start := len(out)
	out = append(t.AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
	f.time, f.json = t, out[start:]
	return out
}
