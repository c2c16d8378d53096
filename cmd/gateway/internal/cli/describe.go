package cli

import (
	"cmp"
	"maps"
	"slices"

	"github.com/halfway/halfway/api"
)

// printOutcome says where a transaction stands after a change.
func (o Output) printOutcome(tx api.Transaction) error {
	warn(tx.Warning, tx.Producer)
	return o.print(tx, func(out *table) { out.row(tx.TxID, showState(tx)) })
}

func warn(warning, producer string) {
	if warning == api.WarningNoCheckURL {
		note("producer %s has no check URL, so nobody will be asked: decide with 'gateway tx resolve'", producer)
	}
}

func showState(tx api.Transaction) string {
	switch {
	case tx.Conflict:
		return string(tx.State) + ",conflict"
	case tx.Overdue && tx.State == api.StatePending:
		return string(tx.State) + ",overdue"
	case slices.ContainsFunc(tx.Messages, func(m api.TransactionMessage) bool { return m.Held }):
		return string(tx.State) + ",held"
	case slices.ContainsFunc(tx.Messages, func(m api.TransactionMessage) bool { return m.Cancelled }):
		return string(tx.State) + ",cancelled"
	}
	return string(tx.State)
}

func drawTransaction(out *table, tx api.Transaction) {
	out.field("Transaction", tx.TxID)
	out.field("State", showState(tx))
	out.field("Producer", tx.Producer)
	out.field("Created", showTime(tx.CreatedAt))
	out.field("Decided", labelled("", showTime(tx.DecidedAt), "by ", string(tx.DecidedBy), "reason: ", tx.Reason))
	out.field("Checks", nonZero(tx.Checks))
	out.field("Next check", showTime(tx.NextCheckAt))

	out.row()
	out.row("TIME", "EVENT", "DETAIL")
	for _, event := range tx.History {
		out.row(showTime(event.At), string(event.Type), labelled("attempt ", nonZero(event.Attempt), "", string(event.Decision),
			"by ", string(event.By), "token ", event.Actor, "reason: ", event.Reason, "", event.Error))
	}
	for _, message := range tx.Messages {
		out.row()
		drawMessage(out, message)
	}
}

func drawMessage(out *table, message api.TransactionMessage) {
	out.field("Message", message.ID)
	out.field("Topic", labelled("", message.Topic, "offset ", nonZero(message.Offset)))
	out.field("Key", message.Key)
	out.field("Ordering key", message.OrderingKey)
	out.field("Tag", message.Tag)
	out.field("Delay", labelled("", message.Delay, "due ", showTime(message.DueAt)))
	if message.Held {
		out.field("Held by", cmp.Or(message.HeldBy, "earlier messages of its ordering key"))
	}
	out.field("Holds back", nonZero(message.Holds))
	for _, name := range slices.Sorted(maps.Keys(message.Headers)) {
		out.field("Header", name+"="+message.Headers[name])
	}
	out.field("Body", showBody(message.Body, message.BodyBase64))
	if message.Cancelled {
		out.field("Cancelled", "it will not be delivered")
	} else if message.Removed {
		out.field("Removed", "by retention, or with its topic")
	}
	for _, standing := range message.Groups {
		out.field("Group", labelled("", standing.Group+": "+string(standing.State), "attempts ", nonZero(standing.Attempts),
			"retry at ", showTime(standing.RetryAt), "reason: ", standing.Reason))
	}
}
