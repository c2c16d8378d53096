// Package rotation remembers the signing secrets that were replaced lately. Calls
// are signed with those too, so an endpoint can move to the new one at its own pace.
package rotation

import (
	"slices"
	"time"

	"github.com/halfway/halfway/store/record"
)

// Overlap is how long a replaced secret goes on signing.
const Overlap = 24 * time.Hour

// Several are kept, so that a rotation which is sent twice does not end the secret in use.
const mostRetired = 8

type retiredSecret struct {
	secret string
	until  int64 // Unix nanoseconds
}

// Retired is the replaced secrets, newest first. It is never changed in place.
type Retired []retiredSecret

// With adds a secret that is being replaced now.
func (r Retired) With(secret string, now time.Time) Retired {
	if secret == "" {
		return r
	}
	kept := slices.Concat(Retired{{secret, now.Add(Overlap).UnixNano()}}, r.at(now))
	return kept[:min(len(kept), mostRetired)]
}

func (r Retired) at(now time.Time) Retired {
	if ended := slices.IndexFunc(r, func(s retiredSecret) bool { return s.until <= now.UnixNano() }); ended >= 0 {
		return r[:ended]
	}
	return r
}

// Signing lists those that still sign.
func (r Retired) Signing(now time.Time) (secrets []string) {
	for _, retired := range r.at(now) {
		secrets = append(secrets, retired.secret)
	}
	return secrets
}

// Until is when the last of them stops signing, or zero if all have.
func (r Retired) Until(now time.Time) time.Time {
	if len(r.at(now)) == 0 {
		return time.Time{}
	}
	return time.Unix(0, r[0].until).UTC().Truncate(time.Second)
}

// AppendTo adds them to a stored record.
func (r Retired) AppendTo(value record.Value) record.Value {
	value = value.Count(len(r))
	for _, retired := range r {
		value = value.Text(retired.secret).Int(retired.until)
	}
	return value
}

// Read reads what AppendTo wrote. A record that ends before it has none.
func Read(fields *record.Fields) (r Retired) {
	if fields.More() {
		for range fields.Count(mostRetired) {
			r = append(r, retiredSecret{fields.Text(), fields.Int()})
		}
	}
	return r
}
