// Package access holds tokens and tickets, and says what each may do. It does no I/O.
package access

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/halfway/halfway/api"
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
	if r.Admin() {
		return url
	}
	return HideQuery(url)
}

// HiddenQuery ends a URL whose query is not shown.
const HiddenQuery = "?hidden"

// HideQuery puts HiddenQuery in place of a URL's query, if it has one.
func HideQuery(url string) string {
	if address, _, hasQuery := strings.Cut(url, "?"); hasQuery {
		return address + HiddenQuery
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
