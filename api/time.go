package api

import (
	"regexp"
	"strings"
	"time"
)

// isoTime takes RFC 3339 and what common libraries print in its place: a space
// for the T (Python), no seconds or a zone's name at the end (Java), and an offset
// with no colon (PHP) or no minutes (PostgreSQL). An offset's + turns into a space
// when it is not escaped in a URL.
var isoTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)?(?:(Z)| ?([-+ ]\d\d):?(\d\d)?)?(?:\[[^]]+])?)?$`)

// LooksLikeTime reports whether ParseTime is the one to judge the text.
func LooksLikeTime(text string) bool {
	return isoTime.MatchString(strings.ToUpper(strings.TrimSpace(text)))
}

// ParseTime reads the field's value as a time with a zone.
func ParseTime(field, text string) (time.Time, error) {
	const example = `"2027-01-02T09:30:00Z"`
	if parts := isoTime.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text))); parts != nil {
		date, minute, seconds, zone, hoursEast, minutesEast := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
		if zone == "" && hoursEast == "" {
			return time.Time{}, Invalidf(field, "is %.40q, which has no time zone: end it with Z for UTC, or with an offset, as in %s", text, example)
		}
		if zone == "" {
			zone = strings.Replace(hoursEast, " ", "+", 1) + ":" + (minutesEast + "00")[:2]
		}
		if seconds == "" {
			seconds = ":00"
		}
		if at, err := time.Parse(time.RFC3339, date+"T"+minute+seconds+zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, Invalidf(field, "is %.40q: give a real date and time, such as %s", text, example)
}
