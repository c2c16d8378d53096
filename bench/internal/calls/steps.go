package calls

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"

	"github.com/halfway/halfway/api"
)

// The steps that set a scene up.

const (
	halfFields = `"producer":"{name}","topic":"{topic}","body":{body}`
	halfJSON   = "{" + halfFields + "}"
	ofGroup    = "/topics/{topic}/groups/{group}"
	receipts   = `"receipts":["{receipt}"]`
)

func (sc *scene) half() api.Half {
	return api.Half{Topic: sc.values["topic"], Body: []byte(sc.values["body"])}
}

func pending(sc *scene) {
	sc.ask("POST /half", halfJSON)
	sc.keep("id", "txId")
}

func delayed(sc *scene) {
	sc.ask("POST /publish", `{"delay":"1h",`+halfFields+"}")
	sc.keep("id", "txId")
}

func overdue(sc *scene) {
	sc.ask("POST /half", `{"checkAfter":"1ms",`+halfFields+"}")
	sc.keep("id", "txId")
	sc.try(func() error {
		return sc.site.Await(func() error {
			sc.ask("GET /tx?producer={name}&overdue=true", "")
			if sc.err == nil && !bytes.Contains(sc.reply, []byte(sc.values["id"])) {
				return errors.New("the half is not listed as overdue")
			}
			return sc.err
		})
	})
}

func conflicted(sc *scene) {
	pending(sc)
	sc.ask("PUT /tx/{id}", "rollback")
	sc.try(sc.request(sc.root, "PUT /tx/{id}", "commit", http.StatusConflict))
}

func caughtUp(sc *scene) { sc.ask("POST "+ofGroup+"/seek", `{"from":"latest"}`) }

// owed leaves the group with one message to take.
func owed(sc *scene) {
	caughtUp(sc)
	sc.ask("POST /publish", halfJSON)
	sc.keep("id", "txId")
	sc.ask("GET /tx/{id}", "")
	sc.keep("offset", "offset")
}

func leased(sc *scene) {
	owed(sc)
	sc.ask("POST "+ofGroup+"/pull", "{}")
	sc.keep("receipt", "receipt")
}

// dead leaves the group with one dead letter.
func dead(sc *scene) {
	sc.ask("DELETE "+ofGroup+"/dead", "")
	leased(sc)
	sc.ask("POST "+ofGroup+"/nack", `{"dead":true,`+receipts+"}")
}

// spare points the scene at a producer, a topic and a group that it may change or delete.
func spare(sc *scene) {
	sc.values["name"], sc.values["topic"] = "spare", "spare"
	sc.ask("PUT /producers/{name}", "{}")
	sc.ask("PUT "+ofGroup, "{}")
}

// secondPage keeps the cursor that follows the first page of transactions.
func secondPage(sc *scene) {
	sc.ask("GET /tx", "")
	sc.keep("cursor", "nextCursor")
	sc.values["cursor"] = url.QueryEscape(sc.values["cursor"])
}

// attached gives the producer a fence that runs elsewhere.
func attached(sc *scene) { sc.ask("POST /producers/{name}/fence/report", "{}") }

func detached(sc *scene) { sc.ask("DELETE /producers/{name}/fence", "") }

// fencedProducer is the one that has a --fence.
func fencedProducer(sc *scene) { sc.values["name"] = fencedName }

func issued(sc *scene) {
	sc.ask("POST /tokens", viewerGrant)
	sc.keep("id", "id")
}
