package calls

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/bench/internal/postgres"
	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/site"
	"github.com/halfway/halfway/client"
)

// command times a subcommand from the start of its process to the exit, after the steps given.
func command(name, args string, traits trait, given ...step) call {
	return call{"gateway " + name, traits, append(given, func(sc *scene) {
		cmd := sc.subcommand(name + " " + args)
		sc.time(func() error { return site.Execute(cmd) })
	})}
}

func (sc *scene) subcommand(line string) *exec.Cmd {
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = sc.expand(word)
	}
	cmd := exec.CommandContext(sc.ctx, sc.Binary(), words...)
	cmd.Env = append(sc.Environment(), "HALFWAY_URL="+sc.URL.String(), "HALFWAY_TOKEN="+sc.as.Token)
	return cmd
}

func runFence(sc *scene) {
	cmd := sc.subcommand("fence --producer {name} --database " + sc.shop.URL)
	var process *proc.Process
	sc.time(func() (err error) {
		process, err = sc.site.Start(cmd, syscall.SIGTERM, func() error {
			var producer api.Producer
			if err := sc.Call(http.MethodGet, sc.expand("/producers/{name}"), nil, &producer); err != nil || producer.Fence != nil {
				return err
			}
			return errors.New("the producer has no fence")
		})
		return err
	})
	sc.try(func() error { return process.Stop() })
}

// storeCalls are in order: verify and restore read the file that backup leaves.
var storeCalls = []call{
	route("GET /backup", "", byAdmin|readsAll),
	command("backup", "--out {backup}", byAdmin|readsAll),
	command("verify", "{backup}", readsAll),
	command("restore", "{store} {backup}", readsAll, emptyStore),
	command("verify --data", "{data}", badgerOnly|readsAll, stopped).then(started),
	{"gateway serve, to the first answer", 0, []step{stopped, func(sc *scene) { sc.time(sc.Serve) }}},
	{"gateway serve, from SIGTERM to the exit", 0, []step{func(sc *scene) { sc.time(sc.Process.Stop) }, started}},
}

var commandCalls = []call{
	command("send", "{topic} --producer {name} --file {scratch}", 0, bodyFile),
	command("tail", "{topic} --from {offset} -n 1 --json", 0, owed),
	command("tx list", "", 0),
	command("tx show", "{id}", 0, owed),
	command("tx resolve", "commit {id} --as-producer", 0, pending),
	command("tx recheck", "{id}", 0, pending),
	command("tx cancel", "{id}", 0, delayed),
	command("tx repair", "{id}", byAdmin, conflicted),
	command("tx dismiss", "{id}", byAdmin, conflicted),
	command("probe", "{checkUrl} --secret {secret}", 0, spare, checking),
	command("reconcile", "--producer {name}", byAdmin|readsAll, fencedProducer),
	command("export", "", readsAll),
	command("apply", "{scratch}", byAdmin, settingsFile),
	{"gateway fence, until the gateway shows it", byAdmin, []step{spare, runFence, detached}},
	command("health", "", 0),
}

func stopped(sc *scene) { sc.err = sc.Stop() }
func started(sc *scene) { sc.err = sc.Serve() }

func bodyFile(sc *scene) {
	sc.err = os.WriteFile(sc.values["scratch"], []byte(sc.values["body"]), 0o600)
}

func settingsFile(sc *scene) {
	sc.err = os.WriteFile(sc.values["scratch"], []byte("producers: {spare: {checkMax: 3}}"), 0o600)
}

// emptyStore is one of the stage's own kind.
func emptyStore(sc *scene) {
	if sc.values["store"] = sc.expand("--data={scratch}"); sc.onPostgres {
		var db postgres.Database
		db, sc.err = sc.shop.Create(sc.ctx)
		sc.values["store"] = "--postgres=" + db.URL
	}
}

// checking serves a sound check endpoint for as long as the scene lasts.
func checking(sc *scene) {
	sc.ask("PUT /producers/{name}", "{}")
	sc.keep("secret", "secret")
	sc.try(func() error {
		handler, err := client.CheckHandler(sc.values["secret"], rollBack)
		if err != nil {
			return err
		}
		server := httptest.NewServer(handler)
		context.AfterFunc(sc.ctx, server.Close)
		sc.values["checkUrl"] = server.URL
		return nil
	})
}

// checked gives the producer the endpoint that checking serves.
func checked(sc *scene) {
	sc.ask("PUT /producers/{name}", `{"checkUrl":"{checkUrl}","secret":"{secret}"}`)
}
