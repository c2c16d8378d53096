package main

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/net/idna"

	"github.com/halfway/halfway/api"
)

// withoutCode drops a problem's code, which is for programs.
func withoutCode(err error) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return errors.New(problem.Detail)
	}
	return err
}

// duration is a flag that reads durations as the API does.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := api.ParseDuration("the value", string(text))
	*d = duration(parsed)
	return withoutCode(err)
}

// origin is a flag that holds a page's origin as browsers send it.
type origin string

func (o *origin) UnmarshalText(text []byte) error {
	page, err := url.Parse(strings.TrimSpace(string(text)))
	if err != nil || page.Scheme == "" || page.Host == "" || len(page.Path) > 1 || strings.Contains(page.Host, "*") {
		return fmt.Errorf("%q is not an origin: give a scheme and one host, as in https://shop.example", text)
	}
	// Browsers send a name in Punycode, and leave out a scheme's own port.
	name, err := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false)).ToASCII(page.Hostname())
	if err != nil {
		return fmt.Errorf("%q is not an origin: %w", text, err)
	}
	host := strings.Replace(page.Host, page.Hostname(), name, 1)
	*o = origin(page.Scheme + "://" + strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[page.Scheme]))
	return nil
}

// addressRange is a flag such as 10.0.0.0/8, or one address.
type addressRange struct{ prefix netip.Prefix }

func (r *addressRange) UnmarshalText(text []byte) (err error) {
	typed := strings.TrimSpace(string(text))
	if address, err := netip.ParseAddr(typed); err == nil {
		typed = fmt.Sprintf("%s/%d", address, address.BitLen())
	}
	if r.prefix, err = netip.ParsePrefix(typed); err != nil {
		return fmt.Errorf("%q is not an address or a range: give one such as 10.0.0.7 or 10.0.0.0/8", text)
	}
	return nil
}

// byteSize is a flag such as 500MB or 1GiB.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	if size, err := humanize.ParseBytes(string(text)); err == nil && size == 0 {
		*s = 0 // a flag may be zero, unlike a size in the API
		return nil
	}
	size, err := api.ParseSize("the value", string(text))
	*s = byteSize(size)
	return withoutCode(err)
}

// count is a flag that holds a whole number. It is decimal even after a leading
// zero, and may be written 1e+06, as Helm does.
type count int

func (c *count) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	number, err := strconv.ParseFloat(typed, 64)
	// Many countries write ten thousand as 10.000.
	grouped := strings.Contains(typed, ".") && !strings.ContainsAny(typed, "eE")
	if err != nil || grouped || number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		return fmt.Errorf("%q is not a count: give a whole number with no separators, up to %d", text, math.MaxInt32)
	}
	*c = count(number)
	return nil
}

// choice is a flag that holds one of a few words, in any letter case.
type choice string

func (c *choice) UnmarshalText(text []byte) error {
	*c = choice(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

// logLevel is a flag that also takes Python's and syslog's "warning".
type logLevel slog.Level

func (l *logLevel) UnmarshalText(text []byte) error {
	word := strings.Replace(strings.ToLower(strings.TrimSpace(string(text))), "warning", "warn", 1)
	if (*slog.Level)(l).UnmarshalText([]byte(word)) != nil {
		return fmt.Errorf("%q is not a level: give debug, info, warn or error", text)
	}
	return nil
}

// delay is a duration flag that may be zero.
type delay time.Duration

func (d *delay) UnmarshalText(text []byte) error {
	parsed, err := api.ParseWait("the value", string(text))
	*d = delay(parsed)
	return withoutCode(err)
}
