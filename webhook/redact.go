package webhook

import (
	"cmp"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/halfway/halfway/api"
)

// shortestCredential keeps a value such as "1" from blanking out half of an answer.
const shortestCredential = 4

// Redact takes the values out of an endpoint's answer, which may quote the credential
// that it refuses, with or without a scheme such as "Bearer". It may also have escaped
// it: PHP's JSON writes a slash as \/, and .NET's writes a plus as \u002B.
// Any further credentials are hidden too.
func (h Headers) Redact(text string, credentials ...string) string {
	for _, value := range h {
		credentials = append(credentials, value, value[strings.LastIndexByte(value, ' ')+1:])
	}
	credentials = slices.DeleteFunc(credentials, func(credential string) bool { return len(credential) < shortestCredential })
	if len(credentials) == 0 {
		return text
	}
	// The longest goes first, since one value may hold another.
	slices.SortFunc(credentials, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	hide := func(text string) string {
		for _, credential := range credentials {
			text = strings.ReplaceAll(text, credential, api.HiddenValue)
		}
		return text
	}
	text = hide(text)
	for _, unescape := range []func(string) string{unescapeJSON, unescapeURL, html.UnescapeString} {
		plain := unescape(text)
		if hidden := hide(plain); hidden != plain { // otherwise the answer stays as it was written
			text = hidden
		}
	}
	return text
}

// An answer is seldom one valid JSON string or URL, so each run of escapes is decoded on its own.
var (
	jsonEscapes = regexp.MustCompile(`(\\(u[[:xdigit:]]{4}|["\\/t]))+`)
	urlEscapes  = regexp.MustCompile(`(%[[:xdigit:]]{2})+`)
)

func unescapeJSON(text string) string {
	return jsonEscapes.ReplaceAllStringFunc(text, func(escapes string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+escapes+`"`), &plain) // the pattern matches only valid ones
		return plain
	})
}

func unescapeURL(text string) string {
	return urlEscapes.ReplaceAllStringFunc(text, func(escapes string) string {
		plain, _ := url.PathUnescape(escapes) // likewise
		return plain
	})
}
