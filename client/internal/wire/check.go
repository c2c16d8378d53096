package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

// Check refuses what [Half] lets through and a gateway would not, for a half that
// must be accepted while no gateway can be asked.
func Check(half *api.Half) error {
	if _, err := api.OptionalDuration("checkAfter", half.CheckAfter); err != nil {
		return err
	}
	if half.Producer != nil {
		if err := api.CheckName("producer", *half.Producer); err != nil {
			return err
		}
	}
	own := ownMessage(half)
	if half.Messages == nil {
		return checkMessage("", &own)
	}
	if !reflect.ValueOf(own).IsZero() {
		return api.Invalidf("messages", "is set beside Topic, Body or the like: use one or the other")
	}
	_, err := api.CheckCount("the number of messages", new(len(half.Messages)), 0, api.MaxMessages)
	for i := 0; i < len(half.Messages) && err == nil; i++ {
		err = checkMessage(fmt.Sprintf("messages[%d].", i), &half.Messages[i])
	}
	return err
}

func checkMessage(within string, m *api.Message) error {
	body := Body(m)
	delay, badDelay := api.OptionalDuration(within+"delay", m.Delay)
	switch hasBody := len(body) > 0 && body.Kind() != 'n'; {
	case hasBody == (m.BodyBase64 != nil):
		return api.Invalidf(within+"body", "or else bodyBase64 must be set, and null does not count")
	case depthExceeds(body, api.MaxNesting):
		return api.Invalidf(within+"body", "is nested beyond %d levels: send it as bodyBase64", api.MaxNesting)
	case len(m.Headers) > api.MaxHeaders:
		return api.Invalidf(within+"headers", "has %d entries: keep them within %d", len(m.Headers), api.MaxHeaders)
	case delay > api.MaxDelay:
		return api.Invalidf(within+"delay", "is %s: keep it within 30 days", *m.Delay)
	}
	headerBytes := 0
	for name, value := range m.Headers {
		headerBytes += len(name) + len(value)
	}
	return cmp.Or(
		api.CheckName(within+"topic", m.Topic), badDelay,
		api.CheckSize(within+"key", len(m.Key), api.MaxKeyBytes),
		api.CheckSize(within+"orderingKey", len(m.OrderingKey), api.MaxKeyBytes),
		api.CheckSize(within+"tag", len(m.Tag), api.MaxTagBytes),
		api.CheckSize(within+"headers", headerBytes, api.MaxHeaderBytes),
	)
}

func depthExceeds(body []byte, limit int) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	for decoder.StackDepth() <= limit {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
