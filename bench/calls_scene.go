package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/bench/internal/leanhttp"
)

// A scene is one repeat of a call. Its steps set things up, and one of them is timed.
// After a failure the rest do nothing.
type scene struct {
	*stage
	ctx        context.Context // ends with the scene
	as         caller
	conn, root *leanhttp.Conn // the caller's, and the admin's for setting up
	values     map[string]string
	reply      []byte
	took       time.Duration
	err        error
}

type step func(*scene)

// timer repeats a call on connections that stay open until ctx ends. It is nil if the stage has no such call.
func (st *stage) timer(ctx context.Context, c call, bodyBytes int) timer {
	if c.is(badgerOnly) && st.postgres != "" || c.is(postgresOnly) && st.postgres == "" {
		return nil
	}
	sc := &scene{stage: st, as: st.user}
	if c.is(byAdmin) {
		sc.as = st.admin
	}
	if sc.root, sc.err = st.admin.dial(ctx); sc.err == nil {
		sc.conn, sc.err = sc.as.dial(ctx)
	}
	return func() (time.Duration, error) {
		var end context.CancelFunc
		sc.ctx, end = context.WithCancel(ctx)
		defer end()
		fresh := "x" + string(appendRandomID(nil))
		scratch := filepath.Join(st.site.dir, fresh)
		sc.values = map[string]string{
			"name": callsName, "topic": callsName, "group": groupName, "fresh": fresh, "scratch": scratch,
			"body": string((&shape{bodyBytes: bodyBytes}).appendBody(nil, 0)), "data": st.dataDir, "backup": st.dataDir + ".backup",
		}
		for _, next := range c.steps {
			if sc.err == nil {
				next(sc)
			}
		}
		if err := cmp.Or(sc.err, os.RemoveAll(scratch)); err != nil {
			return 0, fmt.Errorf("%s: %s: %w", st.title, c.name, err)
		}
		return sc.took, nil
	}
}

func (sc *scene) try(work func() error) {
	if sc.err == nil {
		sc.err = work()
	}
}

func (sc *scene) time(work func() error) {
	began := now()
	sc.try(work)
	sc.took = now() - began
}

// expand puts each of the scene's values in place of its {name}.
func (sc *scene) expand(template string) string {
	var pairs []string
	for name, value := range sc.values {
		pairs = append(pairs, "{"+name+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

// request prepares "METHOD /path", and returns the work of sending it.
func (sc *scene) request(conn *leanhttp.Conn, request, body string, status int) func() error {
	method, target, _ := strings.Cut(sc.expand(request), " ")
	path, content := []byte(target), []byte(sc.expand(body))
	return func() (err error) {
		sc.reply, err = conn.Do(method, path, content, status)
		return err
	}
}

// ask makes a request as the admin, off the clock.
func (sc *scene) ask(request, body string) {
	sc.try(sc.request(sc.root, request, body, leanhttp.AnySuccess))
}

// keep makes a value of the first field of that name in the reply.
func (sc *scene) keep(name, field string) {
	sc.try(func() error {
		_, rest, _ := bytes.Cut(sc.reply, []byte(`"`+field+`":`))
		end := bytes.IndexAny(rest, ",}")
		if end < 0 {
			return fmt.Errorf("no %s in %.500s", field, sc.reply)
		}
		sc.values[name] = strings.Trim(string(rest[:end]), `"`)
		return nil
	})
}

// answers shows that a call had something to do.
func answers(template string) step {
	return func(sc *scene) {
		if !bytes.Contains(sc.reply, []byte(sc.expand(template))) {
			sc.err = fmt.Errorf("no %s in the answer %.500s", template, sc.reply)
		}
	}
}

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
	sc.try(func() error { return sleep(sc.ctx, 2*time.Millisecond) })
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

// attached gives the producer a fence that runs elsewhere.
func attached(sc *scene) { sc.ask("POST /producers/{name}/fence/report", "{}") }

func detached(sc *scene) { sc.ask("DELETE /producers/{name}/fence", "") }

// fencedProducer is the one that has a --fence.
func fencedProducer(sc *scene) { sc.values["name"] = fencedName }

func issued(sc *scene) {
	sc.ask("POST /tokens", viewerGrant)
	sc.keep("id", "id")
}
