package main

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"

	"github.com/halfway/halfway/client"
)

// command times a subcommand from the start of its process to the exit, after the steps given.
func command(name, args string, traits trait, given ...step) call {
	return call{"gateway " + name, traits, append(given, func(sc *scene) {
		words := strings.Fields(name + " " + args)
		for i, word := range words {
			words[i] = sc.expand(word)
		}
		cmd := exec.CommandContext(sc.ctx, sc.command[0], words...)
		cmd.Env = append(sc.environment(), "HALFWAY_URL="+sc.url.String(), "HALFWAY_TOKEN="+sc.as.token)
		sc.time(func() error { return execute(cmd) })
	})}
}

// storeCalls are in order: verify and restore read the file that backup leaves.
var storeCalls = []call{
	route("GET /backup", "", byAdmin),
	command("backup", "--out {backup}", byAdmin),
	command("verify", "{backup}", 0),
	command("restore", "{store} {backup}", 0, emptyStore),
	command("verify --data", "{data}", badgerOnly, stopped).then(started),
	{"gateway serve, to the first answer", 0, []step{stopped, func(sc *scene) { sc.time(sc.serve) }}},
	{"gateway serve, from SIGTERM to the exit", 0, []step{func(sc *scene) { sc.time(sc.process.Stop) }, started}},
}

var commandCalls = []call{
	command("send", "{topic} --producer {name} --file {scratch}", sized, bodyFile),
	command("tail", "{topic} --from {offset} -n 1 --json", sized, owed),
	command("tx list", "", 0),
	command("tx show", "{id}", sized, owed),
	command("tx resolve", "commit {id} --as-producer", 0, pending),
	command("tx recheck", "{id}", 0, pending),
	command("tx cancel", "{id}", 0, delayed),
	command("tx repair", "{id}", byAdmin, conflicted),
	command("tx dismiss", "{id}", byAdmin, conflicted),
	command("probe", "{checkUrl} --secret {secret}", 0, spare, checking),
	command("reconcile", "--producer {name}", byAdmin|fenced|postgresOnly, fencedProducer),
	command("export", "", 0),
	command("apply", "{scratch}", byAdmin, settingsFile),
	command("health", "", 0),
}

func stopped(sc *scene) { sc.err = sc.stop() }
func started(sc *scene) { sc.err = sc.serve() }

func bodyFile(sc *scene) {
	sc.err = os.WriteFile(sc.values["scratch"], []byte(sc.values["body"]), 0o600)
}

func settingsFile(sc *scene) {
	sc.err = os.WriteFile(sc.values["scratch"], []byte("producers: {spare: {checkMax: 3}}"), 0o600)
}

// emptyStore is one of the stage's own kind.
func emptyStore(sc *scene) {
	if sc.values["store"] = sc.expand("--data={scratch}"); sc.postgres != "" {
		sc.values["store"] = sc.expand("--postgres=" + sc.postgres + "&dbname={fresh}")
		sc.err = database{url: sc.postgres}.run(sc.ctx, sc.expand("CREATE DATABASE {fresh}"))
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
