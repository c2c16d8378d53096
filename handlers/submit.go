package handlers

import (
	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
)

// operation validates a half, a publish or a decision, and checks that the caller may send it.
func (c *call) operation(sent *api.Operation, trace api.Trace) broker.Operation {
	c.rights.FillProducer(sent)
	operation := broker.TracedOperation(sent, trace)
	if operation.Err == nil {
		operation.Err = c.rights.CheckOperation(sent)
	}
	if operation.Resolution != nil {
		operation.Resolution.Owner = c.rights.Decides()
		operation.Resolution.NameOperator(c.rights.Name())
	}
	return operation
}

// submit runs operations. The broker's 507 names what holds the most data, which
// a producer may not see, so it is replaced.
func (c *call) submit(operations ...broker.Operation) ([]broker.Result, error) {
	results, err := c.broker.SubmitFor(c.caller(), operations...)
	for i, result := range results {
		if result.Problem != nil && result.Problem.Code == api.CodeDiskLow && !c.rights.Viewer() {
			results[i].Problem = api.Problemf(api.CodeDiskLow, "the gateway's disk is nearly full, so new messages are refused: tell its operator, and send it again later")
		}
	}
	return results, err
}
