package txn

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
)

// Envelope is the fields of a stored message that its transaction's record does not have.
type Envelope struct {
	OrderingKey string      `json:"orderingKey"`
	Headers     api.Headers `json:"headers"`
}

// ReadEnvelope reads them without parsing the body, which comes last. It gives zeros for what it cannot read.
func ReadEnvelope(stored []byte) (envelope Envelope) {
	// Quotes within strings are escaped, so this is the body or a header whose name starts like it.
	const body = `,"body`
	for end := 0; ; end++ {
		next := bytes.Index(stored[end:], []byte(body))
		if next < 0 {
			return Envelope{}
		}
		end += next
		if json.Unmarshal(append(stored[:end:end], '}'), &envelope) == nil {
			return envelope
		}
	}
}
