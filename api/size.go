package api

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// ParseSize reads a positive number of bytes, with or without a unit.
func ParseSize(field, text string) (int64, error) {
	text = strings.TrimSpace(text)
	if size, err := strconv.ParseInt(text, 10, 64); err == nil && size >= 1 {
		return size, nil
	}
	if size, err := strconv.ParseFloat(text, 64); err == nil {
		if size >= 1 && size < math.MaxInt64 && size == math.Trunc(size) {
			return int64(size), nil
		}
	} else if size, err := humanize.ParseBytes(text); err == nil && size >= 1 && size <= math.MaxInt64 &&
		!strings.Contains(text, ",") { // "1,5GB" means one and a half in many countries, and would be read as 15
		return int64(size), nil
	}
	return 0, Invalidf(field, `is %.40q: give a positive whole number of bytes, or a size with no commas such as "500MB" or "1.5 GiB"`, text)
}
