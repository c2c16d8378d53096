package api

import (
	"strings"
	"unicode/utf8"
)

const (
	maxNameBytes = 128
	nameMarks    = "._-"
)

// inNames is a table because comparisons are slow on a random id: the processor cannot guess their outcome.
var inNames = func() (table [utf8.RuneSelf]bool) {
	for c := range table {
		table[c] = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune(nameMarks, rune(c))
	}
	return table
}()

// CheckName refuses a name that is not [A-Za-z0-9][A-Za-z0-9._-]{0,127}.
func CheckName(field, name string) error {
	return checkName(field, name, "", "and after the first also . _ -")
}

// CheckTxID is CheckName for a txId, which may also start with _ or -, as a Nano ID can.
func CheckTxID(field, txID string) error {
	return checkName(field, txID, "_-", "_ and -, and after the first also a dot")
}

func checkName(field, name, firstMarks, advice string) error {
	if name == "" {
		return Invalidf(field, "is missing or empty: give a name of letters, digits, dots, underscores and hyphens")
	}
	for i, c := range name {
		if c >= utf8.RuneSelf || !inNames[c] || i == 0 && strings.ContainsRune(nameMarks, c) && !strings.ContainsRune(firstMarks, c) {
			return Invalidf(field, "has %q in %.40q: use ASCII letters and digits, %s", c, name, advice)
		}
	}
	if len(name) > maxNameBytes {
		return Invalidf(field, "is %d characters long: the limit is %d", len(name), maxNameBytes)
	}
	return nil
}

// CheckSize refuses a field that is over its limit in bytes.
func CheckSize(field string, size, limit int) error {
	if size > limit {
		return FieldProblemf(CodeTooLarge, field, "is %d bytes: keep it within %d", size, limit)
	}
	return nil
}

// CheckCount returns an optional number that runs from 1 to most, or else fallback.
func CheckCount(field string, count *int, fallback, most int) (int, error) {
	if count == nil {
		return fallback, nil
	}
	if *count < 1 || *count > most {
		return 0, Invalidf(field, "is %d: give a number from 1 to %d", *count, most)
	}
	return *count, nil
}

// ParseDecision reads a decision in any letter case.
func ParseDecision(text string) (Decision, error) {
	decision := Decision(strings.ToLower(strings.TrimSpace(text)))
	if text == "" {
		return "", Invalidf("decision", `is missing: give "commit", "rollback" or "unknown"`)
	}
	if !decision.Valid() {
		return "", Invalidf("decision", `is %.40q: give "commit", "rollback" or "unknown"`, text)
	}
	return decision, nil
}

// OptionalText reads a filter that may be absent. An empty one is refused, since
// it is more likely a slip than a wish for everything.
func OptionalText(field string, text *string) (string, error) {
	if text == nil {
		return "", nil
	}
	if *text == "" {
		return "", Invalidf(field, "is empty: give a value, or leave it out")
	}
	return *text, nil
}

// Shorten cuts text to at most size bytes of valid UTF-8.
func Shorten(text string, size int) string {
	if len(text) > size {
		text = strings.Clone(text[:size]) // or the whole would stay in memory
	}
	return strings.ToValidUTF8(text, "")
}
