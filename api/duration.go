package api

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Forever stands for any longer duration, so that adding it to a time cannot overflow.
const Forever = 100 * 365 * 24 * time.Hour

const maxDurationBytes = 256

// ParseDuration reads the field's value as a positive duration.
func ParseDuration(field, text string) (time.Duration, error) {
	duration, err := ParseWait(field, text)
	if err == nil && duration == 0 {
		return 0, Invalidf(field, "is zero: give a positive duration, or leave it out")
	}
	return duration, err
}

// ParseWait is ParseDuration for a field where zero means at once.
func ParseWait(field, text string) (time.Duration, error) {
	if err := CheckSize(field, len(text), maxDurationBytes); err != nil {
		return 0, err
	}
	terms := strings.ToLower(strings.TrimSpace(text))
	if strings.HasPrefix(terms, "-") || strings.HasPrefix(terms, "p") && strings.Contains(terms, "-") {
		return 0, Invalidf(field, "is %.40q, which is negative: if it is computed, raise it to zero", text)
	}
	// Read as minutes, a retention of "6M" would remove months of messages.
	if count, ok := strings.CutSuffix(strings.TrimSpace(text), "M"); ok && strings.Trim(count, "+.0123456789 ") == "" {
		return 0, Invalidf(field, `is %.40q, which may mean minutes or months: write minutes as "5m", and a month as "30d"`, text)
	}
	if strings.HasPrefix(terms, "p") || strings.Contains(terms, ":") {
		terms = isoDuration.ReplaceAllString(terms, "0${w}w 0${d}d 0${h}h 0${m}m 0${s}s")
		terms = clockDuration.ReplaceAllString(terms, "0${d}d ${h}h ${m}m ${s}s")
	}
	duration, ok := addTerms(terms)
	if !ok || !strings.ContainsAny(text, "0123456789") {
		return 0, Invalidf(field, `is %.40q: give a duration with its unit, such as "500ms", "1.5s", "72h" or "7d"`, text)
	}
	return duration, nil
}

var (
	// isoDuration is how Java and Pydantic write one. Months and years have no fixed length.
	isoDuration = regexp.MustCompile(`^p(?:(?<w>[\d.]+)w)?(?:(?<d>[\d.]+)d)?(?:t(?:(?<h>[\d.]+)h)?(?:(?<m>[\d.]+)m)?(?:(?<s>[\d.]+)s)?)?$`)
	// clockDuration is .NET's TimeSpan, or Python's timedelta.
	clockDuration = regexp.MustCompile(`^(?:(?<d>\d+)(?:\.| days?, ))?(?<h>\d\d?):(?<m>\d\d):(?<s>\d\d(?:\.\d+)?)$`)
	// durationTerm takes an exponent, which is how programs print very small and large floats.
	durationTerm = regexp.MustCompile(`^\+?((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?([a-zµμ]+) ?`)

	durationUnits = map[string]time.Duration{
		"ns": 1, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
	}
)

// addTerms reads a run of numbers with units, such as "1d 12h".
func addTerms(terms string) (sum time.Duration, ok bool) {
	if plain, err := time.ParseDuration(terms); err == nil { // the usual case, which must be quick
		return min(plain, Forever), true
	}
	for terms != "" {
		term := durationTerm.FindStringSubmatch(terms)
		if term == nil || durationUnits[term[2]] == 0 {
			return 0, false
		}
		count, _ := strconv.ParseFloat(term[1], 64) // too large gives infinity
		sum = min(sum+time.Duration(math.Round(min(count*float64(durationUnits[term[2]]), float64(Forever)))), Forever)
		terms = terms[len(term[0]):]
	}
	return sum, true
}

// FormatDuration writes a duration as people do: "1m", not "1m0s".
func FormatDuration(duration time.Duration) string {
	text := duration.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// OptionalDuration is ParseDuration for a field that may be absent, which gives zero.
func OptionalDuration(field string, text *string) (time.Duration, error) {
	if text == nil {
		return 0, nil
	}
	return ParseDuration(field, *text)
}

// OptionalWait is ParseWait for a field that may be absent, which gives zero.
func OptionalWait(field string, text *string) (time.Duration, error) {
	if text == nil {
		return 0, nil
	}
	return ParseWait(field, *text)
}
