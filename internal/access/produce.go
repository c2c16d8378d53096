package access

import "github.com/halfway/halfway/api"

// Decides is the one producer whose transactions it may change, or "" for all.
// Only an admin is let into such a route without naming a producer.
func (r *Rights) Decides() string {
	if r.Admin() {
		return ""
	}
	return r.Producer()
}

// Sees is the one producer whose transactions it may read, or "" for all.
func (r *Rights) Sees() string {
	if r.Viewer() {
		return ""
	}
	return r.Producer()
}

// FillProducer gives the token's producer to a half or a publish that names none.
func (r *Rights) FillProducer(sent *api.Operation) {
	if half := halfOf(sent); half != nil && half.Producer == nil && r.Producer() != "" {
		half.Producer = new(r.Producer())
	}
}

// CheckOperation is a 403 for a half, a publish or a decision that it may not send.
// The operation must be valid, and have been through FillProducer.
func (r *Rights) CheckOperation(sent *api.Operation) error {
	switch half := halfOf(sent); {
	case r.Admin():
	case half != nil:
		return r.checkHalf(half)
	case sent.Resolve.Operator:
		return Forbiddenf("decide as an operator: that needs admin")
	}
	return nil
}

func halfOf(sent *api.Operation) *api.Half {
	if sent.Half != nil {
		return sent.Half
	}
	return sent.Publish
}

func (r *Rights) checkHalf(half *api.Half) error {
	if *half.Producer != r.Producer() {
		return Forbiddenf("send as producer %q: leave producer out, and it sends as %q", *half.Producer, r.Producer())
	}
	if half.Messages == nil {
		return r.checkPublishes(half.Topic)
	}
	for _, message := range half.Messages {
		if err := r.checkPublishes(message.Topic); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rights) checkPublishes(topic string) error {
	if !r.Publishes(topic) {
		return Forbiddenf("send to topic %q: it needs that topic in publish", topic)
	}
	return nil
}
