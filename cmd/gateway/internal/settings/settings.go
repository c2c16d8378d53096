// Package settings keeps producers, topics and groups in a YAML file. It takes the
// fields from the API's types, so a new setting needs no change here.
package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/internal/strictjson"
)

// fields is a resource's settings, as JSON decodes them.
type fields = map[string]any

// These three tell the fields that hold credentials by their names.
func isSecret(name string) bool  { return name == "secret" }
func isHeaders(name string) bool { return strings.HasSuffix(strings.ToLower(name), "headers") }
func isURL(name string) bool     { return strings.HasSuffix(strings.ToLower(name), "url") }

// settingsOf picks the settings out of what the API shows, less those left to the gateway.
func settingsOf[Settings any](shown any) (fields, error) {
	explicit, err := strictjson.Explicit(shown)
	if err != nil {
		return nil, err
	}
	settings, err := convert[Settings](explicit)
	if err != nil {
		return nil, err
	}
	return convert[fields](settings)
}

func convert[To any](from any) (to To, err error) {
	text, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(text, &to)
	}
	return to, err
}

// text is one string among the settings.
type text struct {
	path, value string
	url         bool
	// secret is true for a signing secret, and for a header's value.
	secret bool
}

// rewrite replaces, in place, each string of the settings with what change makes of it.
func rewrite(settings fields, change func(text) (string, error)) error {
	_, err := rewriteValue(settings, text{}, change)
	return err
}

func rewriteValue(value any, at text, change func(text) (string, error)) (_ any, err error) {
	switch value := value.(type) {
	case string:
		at.value = value
		return change(at)
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			value[i], err = rewriteValue(value[i], at, change)
		}
	case fields:
		for _, name := range sortedNames(value) {
			inner := text{path: join(at.path, name), url: !at.secret && isURL(name), secret: at.secret || isSecret(name) || isHeaders(name)}
			if value[name], err = rewriteValue(value[name], inner, change); err != nil {
				break
			}
		}
	}
	return value, err
}

func sortedNames(settings fields) []string { return slices.Sorted(maps.Keys(settings)) }

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// flatten gives each setting by its path, such as push.url.
func flatten(into fields, path string, settings fields) fields {
	for name, value := range settings {
		if inner, nested := value.(fields); nested {
			flatten(into, join(path, name), inner)
		} else {
			into[join(path, name)] = value
		}
	}
	return into
}
