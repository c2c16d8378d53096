package probe

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/txn"
)

const (
	beQuicker = "Bound the handler's wait for locks and answer unknown when it runs out, or raise the producer's checkTimeout."
	useFence  = "Record the txId in the local transaction, and answer from that record alone: the fence in docs/fence.md does."
	verify    = "Verify webhook-signature with a Standard Webhooks library before anything else, and answer 401 if it is wrong or missing. " +
		"Otherwise whoever can reach the URL can learn outcomes, and make a fence abort transactions."
)

func found(result Result, remedy, format string, args ...any) Finding {
	return Finding{Result: result, Detail: fmt.Sprintf(format, args...), Remedy: remedy}
}

// said is the decision, or why there was none.
func said(outcome txn.Outcome) string { return cmp.Or(string(outcome.Decision), outcome.Error) }

func judgeTime(outcome txn.Outcome, took, timeout time.Duration) Finding {
	shown := fmt.Sprintf("%s, of the %s allowed", took.Round(100*time.Microsecond), api.FormatDuration(timeout))
	switch {
	case outcome.Decision == "" && took >= timeout:
		return found(Failed, beQuicker, "%s", outcome.Error)
	case outcome.Status == 0:
		return found(Failed, "Check the URL's scheme, host and port, that the service runs, and that this machine trusts its certificate.", "%s", outcome.Error)
	case took > timeout/2:
		return found(Warned, beQuicker, "%s", shown)
	}
	return found(Passed, "", "%s", shown)
}

func judgeForm(outcome txn.Outcome, secretGiven bool) Finding {
	refused := outcome.Status == http.StatusUnauthorized || outcome.Status == http.StatusForbidden
	remedy := `Answer 200 with {"decision":"commit"}, "rollback" or "unknown". Leave txId out, or repeat the one asked about.`
	switch {
	case outcome.Decision != "":
		return found(Passed, "", "%d with a decision", outcome.Status)
	case !secretGiven && (refused || outcome.Status == http.StatusBadRequest):
		remedy = "Give --secret: the whsec_ value that registering the producer answered."
	case refused:
		remedy = "Compare the two secrets and the two clocks, verify the raw body, and give any credential that a login in front of this URL needs with --header."
	case outcome.Status/100 == 3:
		remedy = "Use the URL that it redirects to. A missing slash at the end, or http for https, is the usual cause."
	case outcome.Status == http.StatusNotFound:
		remedy = "Check the URL's path. If the handler means that it does not know the id, it must answer 200 with a decision instead."
	case outcome.Status == http.StatusMethodNotAllowed:
		remedy = "Accept POST at this path."
	case outcome.Status >= http.StatusBadRequest:
		remedy = "Read the service's log. If the handler needs a message like your own, give --producer, --topic and --body."
	}
	return found(Failed, remedy, "%s", outcome.Error)
}

func judgeUnknownID(outcome txn.Outcome) Finding {
	switch outcome.Decision {
	case api.DecisionCommit:
		return found(Failed, useFence, "it said commit, so consumers would hear of things that never happened")
	case api.DecisionUnknown:
		return found(Warned, "If the endpoint serves one producer, name it with --producer. "+useFence,
			"it said unknown (reason %q): if it always does, a crashed producer's halves end up parked", outcome.Reason)
	}
	return found(Passed, "", "it said rollback")
}

func judgeRepeat(first, second txn.Outcome) Finding {
	const changed = "first %s, then %s"
	switch {
	case second.Decision == first.Decision:
		return found(Passed, "", "%s both times", first.Decision)
	case second.Decision == "":
		return found(Failed, "Let the same txId be asked about many times. If the handler inserts a row, ignore the conflict on its key.", changed, said(first), said(second))
	case first.Decision == api.DecisionUnknown && second.Decision == api.DecisionRollback:
		return found(Warned, "None, if the handler only needed time to be sure.", changed, said(first), said(second))
	}
	return found(Failed, useFence, changed, said(first), said(second))
}

func judgeForgery(status int, err error) Finding {
	switch {
	case err != nil:
		return found(Failed, verify, "no reply: %s", err)
	case status < http.StatusBadRequest:
		return found(Failed, verify, "it answered %d", status)
	case status >= http.StatusInternalServerError:
		return found(Warned, "Catch the failed verification, and answer 401.", "it answered %d", status)
	}
	return found(Passed, "", "it answered %d", status)
}

func judgeCommitted(outcome txn.Outcome) Finding {
	if outcome.Decision == api.DecisionCommit {
		return found(Passed, "", "it said commit")
	}
	return found(Failed, useFence+" Read the primary database, not a replica.", "it did not say commit: %s", said(outcome))
}
