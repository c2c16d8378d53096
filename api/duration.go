package api

import (
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Forever stands for any longer duration, so that adding it to a time cannot overflow.
const Forever = 100 * 365 * 24 * time.Hour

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
	duration, err := str2duration.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || duration < 0 {
		return 0, Invalidf(field, `is %.40q: give a positive duration with its unit, such as "500ms", "6s", "72h" or "7d"`, text)
	}
	return min(duration, Forever), nil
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
