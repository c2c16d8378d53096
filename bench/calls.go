package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// A call is one line of the suite calls. In its texts, {name} stands for a value of the scene.
type call struct {
	name   string // what is called, and after a comma in which way
	traits trait
	steps  []step
}

type trait int

const (
	sized        trait = 1 << iota // it carries a message's body, one way or the other
	byAdmin                        // a scoped token may not make it
	fenced                         // it needs PostgreSQL
	postgresOnly                   // it needs the stage that has a --fence
	badgerOnly                     // it needs a data directory
)

func (c call) is(t trait) bool { return c.traits&t != 0 }

// calls begins with those that read the whole store, while that holds only the history.
// Namespaces come last, as they would add to /metrics.
var calls = slices.Concat(storeCalls, routeCalls, frameCalls, clientCalls, adminCalls, commandCalls, namespaceCalls)

// checkCoverage fails for an operation or a consumer's frame of the specs, or a method of the
// client, that is not among the calls.
func checkCoverage(calls []call) error {
	wanted, err := specifiedCalls()
	if err != nil {
		return err
	}
	for method := range reflect.TypeFor[*client.Client]().Methods() {
		if !slices.Contains([]string{"Close", "Logger", "Producer"}, method.Name) { // these reach no gateway
			wanted = append(wanted, "Client."+method.Name)
		}
	}
	for _, c := range calls {
		called := c.name[:strings.IndexAny(c.name+",", "?,")]
		wanted = slices.DeleteFunc(wanted, func(name string) bool { return name == called })
	}
	if len(wanted) > 0 {
		return fmt.Errorf("no call times %s", strings.Join(slices.Sorted(slices.Values(wanted)), ", "))
	}
	return nil
}

func specifiedCalls() (names []string, err error) {
	var routes struct {
		Paths map[string]map[string]any
	}
	if err := yaml.Unmarshal(api.OpenAPI, &routes); err != nil {
		return nil, err
	}
	for path, methods := range routes.Paths {
		delete(methods, "parameters")
		for method := range methods {
			names = append(names, strings.ToUpper(method)+" "+path)
		}
	}
	var frames struct {
		Operations struct {
			Settle struct{ Messages []map[string]string }
		}
	}
	err = yaml.Unmarshal(api.AsyncAPI, &frames)
	for _, frame := range frames.Operations.Settle.Messages {
		names = append(names, "frame "+strings.TrimPrefix(frame["$ref"], "#/channels/socket/messages/"))
	}
	return names, err
}
