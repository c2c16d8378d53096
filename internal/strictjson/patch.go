package strictjson

import (
	"bytes"
	"errors"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

const (
	maxPatchBytes = 256 << 10
	maxPatchDepth = 8
)

// Object is a JSON object whose values are still text, so numbers keep every digit.
type Object map[string]jsontext.Value

// Explicit is the JSON of a producer, topic or group, without the settings that
// its "defaulted" field says were left to the gateway.
func Explicit(shown any) (object Object, err error) {
	text, err := json.Marshal(shown, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	var left struct {
		Defaulted []string `json:"defaulted"`
	}
	if err := errors.Join(json.Unmarshal(text, &object), json.Unmarshal(text, &left)); err != nil {
		return nil, err
	}
	for _, name := range append(left.Defaulted, "defaulted") {
		delete(object, name)
	}
	return object, nil
}

// Merge applies a JSON merge patch (RFC 7396). As in Decode, a name matches in any
// letter case. A null for a name that the object lacks is kept, so that Decode can
// refuse a misspelled one.
func (o Object) Merge(patch Object) error { return o.merge(patch, foldName) }

func (o Object) merge(patch Object, fold func(string) string) error {
	spelled := map[string]string{}
	for name := range o {
		spelled[fold(name)] = name
	}
	for name, change := range patch {
		var value jsontext.Value
		if known, found := spelled[fold(name)]; found {
			value = o[known]
			delete(o, known)
			delete(spelled, fold(name))
		}
		if change.Kind() == 'n' && value != nil {
			continue
		}
		merged, err := mergeValue(value, change)
		if err != nil {
			return err
		}
		o[name] = merged
	}
	return nil
}

func mergeValue(value, change jsontext.Value) (jsontext.Value, error) {
	if change.Kind() != '{' {
		return change, nil
	}
	object, patch := Object{}, Object{}
	if err := json.Unmarshal(change, &patch); err != nil {
		return nil, err
	}
	if value.Kind() == '{' {
		if err := json.Unmarshal(value, &object); err != nil {
			return nil, err
		}
	}
	// An inner object may hold headers. X-Api-Key and X-ApiKey are different headers, so only letter case is ignored.
	if err := object.merge(patch, strings.ToLower); err != nil {
		return nil, err
	}
	maps.DeleteFunc(object, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	return json.Marshal(object)
}

// DecodePatch reads a merge patch. It bounds the size and the depth, since Merge
// reads each level of it again.
func DecodePatch(text []byte) (patch Object, err error) {
	if err := api.CheckSize("the patch", len(text), maxPatchBytes); err != nil {
		return nil, err
	}
	if err := DecodeKnown(text, &struct{}{}); err != nil {
		return nil, err
	}
	for decoder := jsontext.NewDecoder(bytes.NewReader(Trim(text))); err == nil; _, err = decoder.ReadToken() {
		if decoder.StackDepth() > maxPatchDepth {
			return nil, api.Invalidf("the patch", "is nested more than %d deep, which no setting is", maxPatchDepth)
		}
	}
	err = json.Unmarshal(Trim(text), &patch)
	return patch, err
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

func foldName(name string) string { return strings.ToLower(withoutSeparators.Replace(name)) }
