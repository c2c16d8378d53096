package calls

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/halfway/halfway/bench/internal/leanhttp"
	"github.com/halfway/halfway/bench/internal/load"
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
func (st *stage) timer(ctx context.Context, c call) timer {
	if c.is(badgerOnly) && st.onPostgres {
		return nil
	}
	sc := &scene{stage: st, as: st.user}
	if c.is(byAdmin) {
		sc.as = st.admin
	}
	if sc.root, sc.err = st.admin.Dial(ctx); sc.err == nil {
		sc.conn, sc.err = sc.as.Dial(ctx)
	}
	return func() (time.Duration, error) {
		var end context.CancelFunc
		sc.ctx, end = context.WithCancel(ctx)
		defer end()
		fresh := "x" + string(load.AppendRandomID(nil))
		scratch := filepath.Join(st.site.Dir, fresh)
		sc.values = map[string]string{
			"webhook": st.webhook,
			"name":    callsName, "topic": callsName, "group": load.GroupName, "fresh": fresh, "scratch": scratch,
			"body": string((&load.Shape{BodyBytes: int(st.site.Options.Body)}).AppendBody(nil, 0)), "data": st.DataDir, "backup": st.DataDir + ".backup",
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
	began := load.Now()
	sc.try(work)
	sc.took = load.Now() - began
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
