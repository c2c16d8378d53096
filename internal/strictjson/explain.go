package strictjson

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

// notObjects are the ways in which a body commonly fails to be a JSON object, by its first bytes.
var notObjects = []struct {
	start *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^\x1f`), "is compressed with gzip: send it uncompressed"},
	{regexp.MustCompile(`^[\w.%\[\]-]+=`), "is form-encoded: send JSON (in Python's requests, pass json= and not data=; in PHP, json_encode it)"},
	{regexp.MustCompile("^(//|/\\*|#|```)"), "starts with a comment or a code fence, which JSON does not have: remove it"},
	{regexp.MustCompile(`^--`), "is a multipart form: send JSON (in PHP, json_encode the array that you give to curl)"},
	{regexp.MustCompile(`^"\s*\{`), "is a string with JSON inside, so it was encoded twice: encode it once"},
	{regexp.MustCompile(`^'\{`), "is wrapped in single quotes, which cmd.exe does not remove: send it from a file, with -d @FILE"},
	{regexp.MustCompile(`^\[\s*]$`), "is an empty array, which is how PHP writes an empty object: send {}"},
	{regexp.MustCompile(`^(\[object |System\.|Array$)`), "is the name of a type and not its content: serialise it as JSON"},
}

func explainNoObject(what string, text []byte, into any) error {
	const telling = 200 // bytes
	for _, known := range notObjects {
		if known.start.Match(text[:min(len(text), telling)]) {
			return api.Problemf(api.CodeInvalidJSON, "%s %s", what, known.cause)
		}
	}
	if err := checkEncoding(what, text); err != nil {
		return err
	}
	wanted := "the fields to change" // a patch is read before its fields are known
	if fields := fieldsOf(reflect.TypeOf(into).Elem()); fields != "" {
		wanted = "the fields " + fields
	}
	return api.Problemf(api.CodeInvalidJSON, "%s is not a JSON object: send one with %s", what, wanted)
}

func checkEncoding(what string, text []byte) error {
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return api.Problemf(api.CodeInvalidJSON, "%s is not UTF-8 text, and may be UTF-16: send it as UTF-8, and put binary data in bodyBase64", what)
	case !utf8.Valid(text):
		return api.Problemf(api.CodeInvalidJSON, "%s is not UTF-8 text: set your HTTP client's charset to UTF-8, "+
			"since some default to ISO-8859-1, and put binary data in bodyBase64", what)
	}
	return nil
}

func explainSyntax(what string, err error, text []byte) error {
	if err := checkEncoding(what, text); err != nil {
		return err
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return api.Problemf(api.CodeInvalidJSON, "%s is not JSON: %.200s", what, err)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return api.Invalidf(fieldName(syntax.JSONPointer), "is given twice: keep one")
	case strings.Contains(syntax.Err.Error(), "surrogate"):
		return api.FieldProblemf(api.CodeInvalidJSON, fieldName(syntax.JSONPointer),
			"has half of a surrogate pair, as when text is cut inside an emoji: cut it between characters, or send it as bodyBase64")
	}
	at := min(int(syntax.ByteOffset), len(text))
	inString := strings.Contains(syntax.Err.Error(), "in string")
	if word := wordAround(text, at); !inString && foreignValues[strings.ToLower(word)] != "" {
		return api.FieldProblemf(api.CodeInvalidJSON, fieldName(syntax.JSONPointer), "is %s, which JSON does not have: %s", word, foreignValues[strings.ToLower(word)])
	}
	return api.Problemf(api.CodeInvalidJSON, "%s is not valid JSON at byte %d (line %d): %.200s; %s",
		what, at, 1+bytes.Count(text[:at], []byte("\n")), syntax.Err, syntaxAdvice(text[at:], syntax.Err.Error()))
}

const (
	notFinite  = "send null or a string in its place (in Python, json.dumps with allow_nan=False finds these)"
	useLibrary = "write true, false or null in lower case, as a JSON library does"
)

// foreignValues are what languages print for values that JSON lacks, or spells otherwise.
var foreignValues = map[string]string{
	"nan": notFinite, "infinity": notFinite, "inf": notFinite,
	"true": useLibrary, "false": useLibrary, "null": useLibrary, "none": useLibrary, "nil": useLibrary, "undefined": useLibrary,
}

// wordAround returns the letters at a fault, or nothing if they are valid JSON and so not its cause.
func wordAround(text []byte, at int) string {
	before := bytes.TrimRightFunc(text[:at], unicode.IsLetter)
	rest := bytes.TrimPrefix(text[len(before):], []byte("-"))
	word := rest[:len(rest)-len(bytes.TrimLeftFunc(rest, unicode.IsLetter))]
	if jsontext.Value(word).IsValid() {
		return ""
	}
	return string(word)
}

func syntaxAdvice(rest []byte, fault string) string {
	switch next, _ := utf8.DecodeRune(rest); {
	case strings.Contains(fault, "in string"):
		return "escape each backslash, line break and tab inside a string, as a JSON library does"
	case strings.ContainsRune("'“”‘’", next):
		return "JSON takes only straight double quotes (in Python, use json.dumps and not str)"
	case next == '/' || next == '#':
		return "JSON has no comments"
	case unicode.IsLetter(next) && !strings.Contains(fault, " after "):
		return "put names and text in double quotes; if your shell removed them, send a file with -d @FILE"
	}
	return "check its quotes, commas and brackets"
}

var kindNames = map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "a boolean", 'f': "a boolean", '[': "an array", '{': "an object"}

func explainMismatch(mismatch *json.SemanticError) error {
	field, sent, wanted := fieldName(mismatch.JSONPointer), kindNames[mismatch.JSONKind], describe(mismatch.GoType)
	switch {
	case errors.Is(mismatch, json.ErrUnknownName):
		return api.Invalidf(field, "is not a known field: use %s", fieldsOf(mismatch.GoType))
	case sent == "" || strings.HasPrefix(wanted, sent):
		return api.Invalidf(field, "has the wrong form: give %s", wanted)
	case sent == "a number" && wanted == "a string":
		return api.Invalidf(field, `is a number: give a string, such as "8812" for an id, "30s" for a duration, or the name of a choice`)
	}
	return api.Invalidf(field, "is %s: give %s", sent, wanted)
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
	return api.Shorten(text, longest)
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
		return "a string in standard base64, with padding and no line breaks"
	}
	switch wanted.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false, with no quotes"
	case reflect.Int, reflect.Int64:
		return "a whole number, with no quotes"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}
