// Package strictjson reads what users send, and words each fault as a problem
// that names the field. It refuses what encoding/json lets through: invalid
// UTF-8, and repeated or unknown names. It takes what common libraries write by
// default, wherever that can mean only one thing.
package strictjson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

var (
	rejectUnknown = json.RejectUnknownMembers(true)
	// lenient also takes TxId and tx_id for txId, and 5.0 for 5. It is slower.
	lenient = json.JoinOptions(json.MatchCaseInsensitiveNames(true), json.WithUnmarshalers(json.JoinUnmarshalers(
		boundedArrays, json.UnmarshalFromFunc(decodeWhole[int]), json.UnmarshalFromFunc(decodeWhole[int64]),
	)))
)

// Trim removes a leading byte order mark, and white space at both ends. If the
// mark says UTF-16, as in a file that Windows PowerShell wrote, it converts the text.
func Trim(text []byte) []byte {
	switch {
	case bytes.HasPrefix(text, []byte{0xff, 0xfe}):
		text = fromUTF16(text, binary.LittleEndian)
	case bytes.HasPrefix(text, []byte{0xfe, 0xff}):
		text = fromUTF16(text, binary.BigEndian)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
}

// fromUTF16 leaves broken text as it is, to be refused.
func fromUTF16(text []byte, order binary.ByteOrder) []byte {
	if len(text)%2 != 0 {
		return text
	}
	converted := make([]byte, 0, len(text))
	for rest := text; len(rest) > 0; rest = rest[2:] {
		r := rune(order.Uint16(rest))
		if utf16.IsSurrogate(r) {
			if rest = rest[2:]; len(rest) == 0 {
				return text
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(rest))); r == utf8.RuneError {
				return text
			}
		}
		converted = utf8.AppendRune(converted, r)
	}
	return converted
}

// Decode reads a JSON object into an empty struct that has all of its fields.
// The struct keeps no reference to text.
func Decode(text []byte, into any) error { return decode("the body", text, into, rejectUnknown) }

// DecodeFrame is Decode for what came over a socket.
func DecodeFrame(text []byte, into any) error { return decode("the frame", text, into, rejectUnknown) }

// DecodeKnown is Decode that passes over the fields the struct lacks.
func DecodeKnown(text []byte, into any) error {
	return decode("the body", text, into, json.RejectUnknownMembers(false))
}

func decode(what string, text []byte, into any, unknown json.Options) error {
	if text = Trim(text); len(text) == 0 {
		return api.Problemf(api.CodeInvalidJSON, "%s is empty: send a JSON object", what)
	}
	if len(text) > api.MaxRequestBytes { // it can grow on its way from UTF-16
		return api.Problemf(api.CodeTooLarge, "%s is over %d bytes as UTF-8: send less at once", what, api.MaxRequestBytes)
	}
	if text[0] != '{' {
		return explainNoObject(what, text, into)
	}
	// Most requests have few entries and are spelled as in the spec, and get by with the quick options.
	if hasFewEntries(text) && !bytes.Contains(text, []byte(`"headers"`)) {
		if json.Unmarshal(text, into, rejectUnknown) == nil {
			return nil
		}
		reflect.ValueOf(into).Elem().SetZero()
	}
	err := json.Unmarshal(text, into, lenient, unknown)
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	_, malformed := errors.AsType[*jsontext.SyntacticError](err)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && !malformed {
		return explainMismatch(semantic)
	}
	if err != nil {
		return explainSyntax(what, err, text)
	}
	return nil
}

// decodeWhole reads a whole number however it is written, since a program that
// computes one often prints 5.0 or 1e3.
func decodeWhole[T int | int64](decoder *jsontext.Decoder, into *T) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported // left to the default decoding
	}
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	text := token.String()
	number, ok := wholeNumber(text)
	if *into = T(number); !ok || int64(*into) != number {
		return api.Invalidf(fieldName(decoder.StackPointer()), "is %.40s, which has a fraction or is too large: give a whole number", text)
	}
	return nil
}

// wholeNumber reads a JSON number that is exactly an int64.
func wholeNumber(text string) (number int64, ok bool) {
	const mostZeros = 18
	digits, power, _ := strings.Cut(normalNumber(text), "e")
	zeros, err := strconv.Atoi(power)
	if err != nil || zeros < 0 || zeros > mostZeros {
		return 0, false
	}
	number, err = strconv.ParseInt(digits+strings.Repeat("0", zeros), 10, 64)
	return number, err == nil
}

// Word returns text if it is one bare or quoted word, as in `curl -d commit`.
func Word(text []byte) (word string, ok bool) {
	text = Trim(text)
	if len(text) == 0 || len(text) > 16 || bytes.ContainsAny(text, "{[=") {
		return "", false
	}
	return strings.Trim(string(text), `"'`), true
}
