// Package calls times every route, frame, client call and subcommand alone, on both stores and at two sizes.
package calls

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

// A call is one line of the suite calls. In its texts, {name} stands for a value of the scene.
type call struct {
	name   string // what is called, and after a comma in which way
	traits trait
	steps  []step
}

type trait int

const (
	byAdmin    trait = 1 << iota // a scoped token may not make it
	badgerOnly                   // it needs a data directory
	readsAll                     // its answer covers all that there is, so it may grow with the store
)

func (c call) is(t trait) bool { return c.traits&t != 0 }

// calls begins with those that read the whole store, while that holds only the history.
// Namespaces come last, as they would add to /metrics.
var calls = slices.Concat(storeCalls, searchCalls, routeCalls, frameCalls, clientCalls, adminCalls, commandCalls, namespaceCalls)

var subcommandLine = regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)?)  `)

// checkCoverage fails for an operation or a consumer's frame of the specs, a method of the client
// or the fence, or a subcommand in the gateway's help, that is not among the calls.
func checkCoverage(calls []call, help string) error {
	wanted, err := specifiedCalls()
	if err != nil {
		return err
	}
	for _, caller := range []reflect.Type{reflect.TypeFor[*client.Client](), reflect.TypeFor[*fence.Fence]()} {
		for method := range caller.Methods() {
			if !slices.Contains([]string{"Close", "Logger", "Producer", "CheckHandler"}, method.Name) { // these reach no server
				wanted = append(wanted, caller.Elem().Name()+"."+method.Name)
			}
		}
	}
	for _, line := range subcommandLine.FindAllStringSubmatch(help, -1) {
		wanted = append(wanted, "gateway "+line[1])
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
