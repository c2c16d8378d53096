package main

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/net/idna"

	"github.com/halfway/halfway/api"
)

// plain drops a problem's code, which is for programs.
func plain(err error) error {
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
	return plain(err)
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
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size: give one such as 500MB or 1GiB", text)
	}
	*s = byteSize(size)
	return nil
}
