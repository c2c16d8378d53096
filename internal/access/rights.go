// Package access holds tokens and tickets, and says what each may do. It does no I/O.
package access

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/halfway/halfway/api"
)

const (
	maxScopes    = 128
	maxNameRunes = 128
)

// Rights are what a verified credential may do. They never change.
type Rights struct {
	grant  api.Grant
	id     string          // empty for the root admin token
	valid  context.Context // done once the token is revoked
	ticket *ticket         // if set, the one stream that may be opened
}

// Everything is the rights of the root admin token, and of anyone when there is no login.
var Everything = &Rights{grant: api.Grant{Name: "root", Admin: true}, valid: context.Background()}

// TokenID names the token, or a ticket's. It is empty for the root admin token.
func (r *Rights) TokenID() string { return r.id }

// Name is the token's name, by which logs and histories say who did something.
func (r *Rights) Name() string { return r.grant.Name }

// Describe is what a caller is told of itself.
func (r *Rights) Describe(namespace string) api.Caller {
	g := r.grant
	return api.Caller{
		ID: r.id, Namespace: namespace, Root: r == Everything,
		Name: g.Name, Producer: g.Producer, Publish: g.Publish, Consume: g.Consume, Viewer: g.Viewer, Admin: g.Admin,
	}
}

// Admin reports whether it may do everything.
func (r *Rights) Admin() bool { return r.grant.Admin }

// Viewer reports whether it may read everything but secrets.
func (r *Rights) Viewer() bool { return r.grant.Admin || r.grant.Viewer }

// Producer is the producer that the token names, if any.
func (r *Rights) Producer() string { return r.grant.Producer }

// Consumer reports whether it may consume anything at all.
func (r *Rights) Consumer() bool { return len(r.grant.Consume) > 0 }

// Publishes reports whether it may send to a topic.
func (r *Rights) Publishes(topic string) bool { return r.Admin() || matches(r.grant.Publish, topic) }

// Tails reports whether it may follow a topic, and so also create it.
func (r *Rights) Tails(topic string) bool {
	return r.Admin() || !strings.Contains(topic, "/") && matches(r.grant.Consume, topic)
}

// Joins reports whether it may take and settle a group's messages.
func (r *Rights) Joins(topic, group string) bool {
	return r.Admin() || matches(r.grant.Consume, topic+"/"+group)
}

// matches relies on * stopping at a slash, which keeps tails and groups apart.
func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // checkScopes lets no malformed one in
		return matched
	})
}

// ShowURL hides a URL's query from all but admins, since many hosts take their key there.
func (r *Rights) ShowURL(url string) string {
	if address, _, hasQuery := strings.Cut(url, "?"); hasQuery && !r.Admin() {
		return address + "?hidden"
	}
	return url
}

// ShowGroup hides a group's push from a token that may only consume, and the query of its URL from a viewer.
func (r *Rights) ShowGroup(group api.Group) api.Group {
	if !r.Viewer() {
		group.Push, group.PushStatus = nil, nil
	} else if group.Push != nil {
		group.Push = new(*group.Push)
		group.Push.URL = r.ShowURL(group.Push.URL)
	}
	return group
}

// Revoked is closed once the token is revoked.
func (r *Rights) Revoked() <-chan struct{} { return r.valid.Done() }

// Err is a 401 once the token is revoked.
func (r *Rights) Err() error {
	if r.valid.Err() != nil {
		return api.Problemf(api.CodeUnauthorized, "the token was revoked: ask an admin for a new one")
	}
	return nil
}

// Bound returns a context that also ends when the token is revoked.
func (r *Rights) Bound(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(r.valid, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Forbiddenf is the 403 for something that a token may not do.
func Forbiddenf(format string, args ...any) *api.Problem {
	return api.Problemf(api.CodeForbidden, "this token may not "+format, args...)
}

// CheckGrant validates what a user asked a new token to be allowed.
func CheckGrant(grant api.Grant) error {
	if length := utf8.RuneCountInString(grant.Name); strings.TrimSpace(grant.Name) == "" || length > maxNameRunes {
		return api.Invalidf("name", "is missing, blank or too long: say what the token is for, in up to %d characters", maxNameRunes)
	}
	if grant.RequestID != "" {
		if err := api.CheckTxID("requestId", grant.RequestID); err != nil {
			return err
		}
	}
	if grant.Producer != "" {
		if err := api.CheckName("producer", grant.Producer); err != nil {
			return err
		}
	} else if len(grant.Publish) > 0 {
		return api.Invalidf("producer", `is missing: a token that publishes names the producer whose transactions it sees and decides, which may be "default"`)
	}
	if err := checkScopes("publish", grant.Publish, 1, `a topic, such as "orders" or "orders*"`); err != nil {
		return err
	}
	return checkScopes("consume", grant.Consume, 2, `a topic or a topic and a group, such as "orders", "orders/inventory" or "orders/*"`)
}

func checkScopes(field string, scopes []string, mostParts int, wanted string) error {
	if len(scopes) > maxScopes {
		return api.Invalidf(field, "has %d entries: keep it within %d, using *", len(scopes), maxScopes)
	}
	for i, scope := range scopes {
		for part := range strings.SplitSeq(strings.ReplaceAll(scope, "*", "x"), "/") {
			if strings.Count(scope, "/") >= mostParts || api.CheckName(field, part) != nil {
				return api.Invalidf(fmt.Sprintf("%s[%d]", field, i), "is %.40q: give %s", scope, wanted)
			}
		}
	}
	return nil
}
