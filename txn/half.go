package txn

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/record"
)

type digest [16]byte

// Half is a valid half message, encoded and hashed so that the writer has
// little left to do.
type Half struct {
	ID       string
	Producer string
	// Bodies holds each message as the JSON object that consumers get, less the
	// fields that differ between deliveries.
	Bodies [][]byte

	generated  bool
	checkAfter time.Duration
	parts      []part
	manifest   string
	digest     digest
	compared   *comparison
}

// ParseHalf validates what a user sent.
func ParseHalf(sent *api.Half) (*Half, error) {
	messages, err := sent.Check()
	if err != nil {
		return nil, err
	}
	half := &Half{Producer: api.DefaultProducer, generated: sent.TxID == nil}
	if half.generated {
		half.ID = ulid.MustNew(ulid.Now(), rand.Reader).String()
	} else {
		half.ID = *sent.TxID
	}
	if sent.Producer != nil {
		half.Producer = *sent.Producer
	}
	if sent.CheckAfter != nil {
		half.checkAfter, _ = api.ParseWait("checkAfter", *sent.CheckAfter) // checked above
		half.checkAfter = max(half.checkAfter, 1)                          // at once; zero would mean the producer's setting
	}
	for i := range messages {
		half.add(&messages[i])
	}
	half.seal()
	return half, nil
}

func (h *Half) add(message *api.Message) {
	delay, _ := api.OptionalWait("delay", message.Delay)
	body := encodeMessage(h.ID, len(h.Bodies), message)
	h.Bodies = append(h.Bodies, body)
	h.parts = append(h.parts, part{
		topic: message.Topic, key: message.Key, tag: message.Tag,
		ordering: queue.Hash(message.OrderingKey), delay: delay, size: len(body),
	})
}

func (h *Half) seal() {
	manifest := record.NewValue(64)
	for _, p := range h.parts {
		manifest = p.appendTo(manifest)
	}
	h.manifest = string(manifest)
	hash := sha256.New()
	hash.Write(manifest)
	for _, body := range h.Bodies {
		hash.Write(body)
	}
	h.digest = digest(hash.Sum(nil))
}

// encodeMessage writes the JSON by hand, since an encoder would reformat the
// body. Equal messages give equal bytes.
func encodeMessage(txID string, index int, message *api.Message) []byte {
	size := 96 + 2*len(txID) + len(message.Topic) + len(message.Key) + len(message.OrderingKey) + len(message.Tag) +
		len(message.Body) + base64.StdEncoding.EncodedLen(len(message.BodyBase64))
	out := append(append(make([]byte, 0, size), `{"id":"`...), txID...)
	out = strconv.AppendInt(append(out, ':'), int64(index), 10)
	out = append(append(out, `","txId":"`...), txID...)
	out = append(append(append(out, `","topic":"`...), message.Topic...), '"')
	for _, field := range [...]struct{ opening, text string }{
		{`,"key":`, message.Key}, {`,"orderingKey":`, message.OrderingKey}, {`,"tag":`, message.Tag},
	} {
		if field.text != "" {
			out = AppendString(append(out, field.opening...), field.text)
		}
	}
	if len(message.Headers) > 0 {
		out = append(out, `,"headers":{`...)
		for _, name := range slices.Sorted(maps.Keys(message.Headers)) {
			out = append(AppendString(append(AppendString(out, name), ':'), message.Headers[name]), ',')
		}
		out[len(out)-1] = '}'
	}
	if message.BodyBase64 != nil {
		return append(base64.StdEncoding.AppendEncode(append(out, `,"bodyBase64":"`...), message.BodyBase64), `"}`...)
	}
	return append(append(append(out, `,"body":`...), message.Body...), '}')
}

// AppendString appends text as a JSON string, replacing any invalid UTF-8.
func AppendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text)
	return out
}
