package strictjson

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

// boundFrom is the number of entries from which counts are checked while
// decoding. An array of empty objects takes fifty times its text in memory, so
// a large one must be refused before it is built.
const boundFrom = 40_000

// hasFewEntries counts commas and braces inside strings too, which errs on the safe side.
func hasFewEntries(text []byte) bool {
	return len(text) < boundFrom || bytes.Count(text, []byte(","))+bytes.Count(text, []byte("{")) < boundFrom
}

var boundedArrays = json.JoinUnmarshalers(
	arrayOfAtMost[api.Operation](api.MaxOperations),
	arrayOfAtMost[api.Message](api.MaxMessages),
	arrayOfAtMost[api.CheckResult](api.MaxPageItems),
	arrayOfAtMost[string](api.MaxWindow),
	json.UnmarshalFromFunc(decodeHeaders),
)

func arrayOfAtMost[T any](most int) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *[]T) error {
		if decoder.PeekKind() != '[' {
			return errors.ErrUnsupported // left to the default decoding
		}
		*into = []T{}
		return eachEntry(decoder, most, func() error {
			*into = append(*into, *new(T))
			return json.UnmarshalDecode(decoder, &(*into)[len(*into)-1])
		})
	})
}

func decodeHeaders(decoder *jsontext.Decoder, into *api.Headers) error {
	if decoder.PeekKind() == '[' { // PHP writes an empty map as []
		value, err := decoder.ReadValue()
		if err == nil && len(bytes.TrimSpace(value[1:len(value)-1])) > 0 {
			return api.Invalidf(fieldName(decoder.StackPointer()), `is an array: give an object of strings, such as {"name":"value"}`)
		}
		return err
	}
	if decoder.PeekKind() != '{' {
		return errors.ErrUnsupported
	}
	*into = api.Headers{}
	// Half.Check has the exact limit, which leaves out the two headers of a trace.
	return eachEntry(decoder, api.MaxHeaders+2, func() error {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		var value *string
		name := token.String()
		if err = json.UnmarshalDecode(decoder, &value); value != nil { // null means absent
			(*into)[name] = *value
		}
		return err
	})
}

// eachEntry walks the array or object that the decoder is at.
func eachEntry(decoder *jsontext.Decoder, most int, decodeEntry func() error) error {
	_, err := decoder.ReadToken()
	for count := 0; err == nil && decoder.PeekKind() != ']' && decoder.PeekKind() != '}'; count++ {
		if count == most {
			return api.Invalidf(fieldName(decoder.StackPointer().Parent()), "has too many entries: give at most %d", most)
		}
		err = decodeEntry()
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}
