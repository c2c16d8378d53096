// Package strictjson reads what users send, and words each fault as a problem
// that names the field. It refuses what encoding/json lets through: invalid
// UTF-8, repeated names and names in the wrong case.
package strictjson

import (
	"bytes"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

var rejectUnknown = json.RejectUnknownMembers(true)

// Trim removes a leading byte order mark, and white space at both ends.
func Trim(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
}

// Decode reads a JSON object into a struct that has all of its fields. The
// struct keeps no reference to text.
func Decode(text []byte, into any) error { return decode("the body", text, into, rejectUnknown) }

// DecodeFrame is Decode for what came over a socket.
func DecodeFrame(text []byte, into any) error { return decode("the frame", text, into, rejectUnknown) }

// DecodeKnown is Decode that passes over the fields the struct lacks.
func DecodeKnown(text []byte, into any) error { return decode("the body", text, into) }

func decode(what string, text []byte, into any, options ...json.Options) error {
	if text = Trim(text); len(text) == 0 {
		return api.Problemf(api.CodeInvalidJSON, "%s is empty: send a JSON object", what)
	}
	if len(text) >= boundFrom || bytes.Contains(text, []byte(`"headers"`)) {
		options = append(options, bounded)
	}
	err := json.Unmarshal(text, into, options...)
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	if err == nil && text[0] != '{' {
		return api.Problemf(api.CodeInvalidJSON, "%s is null: send a JSON object", what)
	}
	_, malformed := errors.AsType[*jsontext.SyntacticError](err)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && !malformed {
		return explainMismatch(what, semantic, into)
	}
	if err != nil {
		return explainSyntax(what, err, text)
	}
	return nil
}

// Word returns text if it is one bare or quoted word, as in `curl -d commit`.
func Word(text []byte) (word string, ok bool) {
	text = Trim(text)
	if len(text) == 0 || len(text) > 16 || bytes.ContainsAny(text, "{[") {
		return "", false
	}
	return strings.Trim(string(text), `"'`), true
}

func explainSyntax(what string, err error, text []byte) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return api.Problemf(api.CodeInvalidJSON, "%s is not UTF-8 text: save it as UTF-8, and put binary data in bodyBase64", what)
	case !ok:
		return api.Problemf(api.CodeInvalidJSON, "%s is not JSON: %.200s", what, err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return api.Invalidf(fieldName(syntax.JSONPointer), "is given twice: keep one")
	}
	if strings.Contains(syntax.Err.Error(), "surrogate") {
		return api.FieldProblemf(api.CodeInvalidJSON, fieldName(syntax.JSONPointer),
			"has half of a surrogate pair, as when text is cut inside an emoji: cut it between characters, or send it as bodyBase64")
	}
	line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
	return api.Problemf(api.CodeInvalidJSON, "%s is not valid JSON at byte %d (line %d): %.200s; check its quotes, commas and brackets",
		what, syntax.ByteOffset, line, syntax.Err)
}

func explainMismatch(what string, mismatch *json.SemanticError, into any) error {
	field := fieldName(mismatch.JSONPointer)
	switch {
	case field == "":
		return api.Problemf(api.CodeInvalidJSON, "%s is not a JSON object: send one with the fields %s", what, fieldsOf(reflect.TypeOf(into).Elem()))
	case errors.Is(mismatch, json.ErrUnknownName):
		return api.Invalidf(field, "is not a known field: use %s", fieldsOf(mismatch.GoType))
	}
	return api.Invalidf(field, "has the wrong type or form: give %s", describe(mismatch.GoType))
}

// fieldName turns /messages/0/topic into messages[0].topic.
func fieldName(pointer jsontext.Pointer) string {
	var name strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil && name.Len() > 0 {
			name.WriteString("[" + token + "]")
		} else {
			name.WriteString("." + token)
		}
	}
	const longest = 200
	text := strings.TrimPrefix(name.String(), ".")
	if text == "" && pointer != "" {
		return `""`
	}
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

func fieldsOf(object reflect.Type) string {
	var names []string
	if object != nil && object.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(object) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				names = append(names, name)
			}
		}
	}
	return strings.Join(names, ", ")
}

func describe(wanted reflect.Type) string {
	switch {
	case wanted == nil:
		return "what the API describes"
	case wanted == reflect.TypeFor[[]byte]():
		return "a string in standard base64, with padding"
	}
	switch wanted.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number, with no point or exponent"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}
