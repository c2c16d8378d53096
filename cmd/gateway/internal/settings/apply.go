package settings

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/internal/access"
)

// Change is what has to be done to one resource.
type Change struct {
	// Lines describe it, with no secret.
	Lines []string

	file     *File
	resource *resource
	current  fields // nil if the resource does not exist
	rotates  bool
}

// Plan finds what differs. The gateway judges every resource by a dry run, so a fault
// anywhere in the file is found before anything has changed.
func (f *File) Plan(ctx context.Context, gateway *client.Client) (changes []Change, err error) {
	for _, r := range f.resources {
		change := Change{file: f, resource: r}
		if err := change.plan(ctx, gateway); err != nil {
			return nil, f.faultIn(r, err)
		}
		if len(change.Lines) > 0 {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func (c *Change) plan(ctx context.Context, gateway *client.Client) (err error) {
	r := c.resource
	var shown, answer fields
	if err = gateway.Do(ctx, http.MethodGet, r.route, nil, &shown); err == nil {
		c.current, err = r.pick(shown)
	} else if strings.HasSuffix(client.Code(err), "_not_found") {
		err = nil
	}
	if err != nil {
		return err
	}
	before := flatten(fields{}, "", c.current)
	if err := rewrite(r.settings, keepingQueries(before)); err != nil {
		return err
	}
	if err := gateway.Do(ctx, http.MethodPut, r.route+"?dryRun=true", r.settings, &answer); err != nil {
		return err
	}
	wanted, err := r.pick(answer)
	if err != nil {
		return err
	}
	after := flatten(fields{}, "", wanted)
	if before["paused"] == true {
		after["paused"] = true
	}
	c.rotates = after[r.secret] == api.ChangedValue
	c.describe(before, after)
	removal, err := convert[api.Removal](answer["wouldRemove"])
	if removal.Messages > 0 && len(c.Lines) > 0 {
		c.Lines = append(c.Lines, fmt.Sprintf("    this removes %d messages (%s)", removal.Messages, humanize.Bytes(uint64(removal.Bytes))))
	}
	return err
}

// keepingQueries puts back the queries that Export hid.
func keepingQueries(current fields) func(text) (string, error) {
	return func(t text) (string, error) {
		if !t.url || !strings.HasSuffix(t.value, access.HiddenQuery) {
			return t.value, nil
		}
		stored, _ := current[t.path].(string)
		if access.HideQuery(stored) != t.value {
			return "", api.Invalidf(t.path, "ends in %s, which keeps a stored query, but that URL has none: give the query, with ${NAME} for any key", access.HiddenQuery)
		}
		return stored, nil
	}
}

func (c *Change) describe(before, after fields) {
	heading, paths := "change ", maps.Clone(after)
	if maps.Copy(paths, before); c.current == nil {
		heading = "create "
	}
	var lines []string
	for _, path := range sortedNames(paths) {
		switch was, will := show(path, before[path]), show(path, after[path]); {
		case reflect.DeepEqual(before[path], after[path]):
		case after[path] == api.ChangedValue || was == will:
			lines = append(lines, fmt.Sprintf("    %s: %s", path, api.ChangedValue))
		case c.current == nil:
			lines = append(lines, fmt.Sprintf("    %s: %s", path, will))
		default:
			lines = append(lines, fmt.Sprintf("    %s: %s -> %s", path, was, will))
		}
	}
	if len(lines) > 0 || c.current == nil {
		c.Lines = append([]string{heading + c.resource.title}, lines...)
	}
}

func show(path string, value any) string {
	text, isText := value.(string)
	switch {
	case value == nil:
		return "(not set)"
	case isText && isURL(path):
		return access.HideQuery(text)
	case isText:
		return text
	}
	encoded, _ := json.Marshal(value) // it came from JSON
	return string(encoded)
}

// Apply makes the change. A new secret is rotated in, so its endpoint has a day to follow.
func (c *Change) Apply(ctx context.Context, gateway *client.Client) error {
	r := c.resource
	if c.current == nil {
		return c.file.faultIn(r, gateway.Do(ctx, http.MethodPut, r.route, r.settings, nil))
	}
	if c.rotates {
		rotation := fields{"secret": flatten(fields{}, "", r.settings)[r.secret]}
		if err := gateway.Do(ctx, http.MethodPost, r.route+"/rotate", rotation, nil); err != nil {
			return c.file.faultIn(r, err)
		}
	}
	// A patch that does not name paused cannot resume a group, even one that was paused a moment ago.
	delete(c.current, "paused")
	return c.file.faultIn(r, gateway.Do(ctx, http.MethodPatch, r.route, mergePatch(c.current, r.settings), nil))
}

// mergePatch sets all that is wanted, and clears whatever else is there.
func mergePatch(current, wanted fields) fields {
	patch := fields{}
	for name := range current {
		patch[name] = nil
	}
	for name, value := range wanted {
		if inner, nested := value.(fields); nested {
			had, _ := current[name].(fields)
			value = mergePatch(had, inner)
		}
		patch[name] = value
	}
	return patch
}
