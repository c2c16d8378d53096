package handlers

import (
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/access"
)

// decides is the one producer whose transactions the caller may change, or "" for all.
// Only an admin gets past the guard of such a route without naming a producer.
func (c *call) decides() string {
	if c.rights.Admin() {
		return ""
	}
	return c.rights.Producer()
}

// sees is decides for reading.
func (c *call) sees() string {
	if c.rights.Viewer() {
		return ""
	}
	return c.rights.Producer()
}

// operation validates a half, a publish or a decision, and holds it to the caller's rights.
func (c *call) operation(sent *api.Operation) broker.Operation {
	half := sent.Half
	if half == nil {
		half = sent.Publish
	}
	if own := c.rights.Producer(); half != nil && half.Producer == nil && own != "" {
		half.Producer = new(own)
	}
	operation := broker.BatchOperation(sent)
	switch {
	case operation.Err != nil || c.rights.Admin():
	case half != nil:
		operation.Err = c.checkHalf(half)
	case sent.Resolve.Operator:
		operation.Err = access.Forbiddenf("decide as an operator: that needs admin")
	default:
		operation.Resolution.Owner = c.decides()
	}
	return operation
}

func (c *call) checkHalf(half *api.Half) error {
	if *half.Producer != c.rights.Producer() {
		return access.Forbiddenf("send as producer %q: leave producer out, and it sends as %q", *half.Producer, c.rights.Producer())
	}
	topic := half.Topic
	if half.Messages != nil {
		refused := slices.IndexFunc(half.Messages, func(message api.Message) bool { return !c.rights.Publishes(message.Topic) })
		topic = half.Messages[max(refused, 0)].Topic
	}
	if !c.rights.Publishes(topic) {
		return access.Forbiddenf("send to topic %q: it needs that topic in publish", topic)
	}
	return nil
}

// submit runs operations. The broker's 507 names what holds the most data, which
// is not for a producer's eyes.
func (c *call) submit(operations ...broker.Operation) ([]api.Result, error) {
	results, err := c.broker.Submit(operations...)
	for i, result := range results {
		if result.Problem != nil && result.Problem.Code == api.CodeDiskLow && !c.rights.Viewer() {
			results[i].Problem = api.Problemf(api.CodeDiskLow, "the gateway's disk is nearly full, so new messages are refused: tell its operator, and send it again later")
		}
	}
	return results, err
}
