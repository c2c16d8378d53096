package access

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/record"
)

// Token is an issued token, without its secret.
type Token struct {
	rights    Rights
	hash      hash
	createdAt time.Time
	revoke    context.CancelFunc
}

// NewToken makes a token for a checked grant. Its secret is returned, and not kept.
func NewToken(namespace string, grant api.Grant, now time.Time) (token *Token, secret string) {
	id := ulid.Make().String()
	secret = tokenPrefix + namespace + "." + id + "." + rand.Text()
	return newToken(id, grant, hashOf(secret), now.UnixMilli()), secret
}

func newToken(id string, grant api.Grant, hashed hash, createdAt int64) *Token {
	token := &Token{rights: Rights{id: id, grant: grant}, hash: hashed, createdAt: time.UnixMilli(createdAt).UTC()}
	token.rights.valid, token.revoke = context.WithCancel(context.Background())
	return token
}

// Describe is the token as lists show it.
func (t *Token) Describe() api.Token {
	g := t.rights.grant
	return api.Token{
		ID: t.rights.id, CreatedAt: t.createdAt,
		Name: g.Name, Producer: g.Producer, Publish: g.Publish, Consume: g.Consume, Viewer: g.Viewer, Admin: g.Admin,
	}
}

// RequestID is the requestId that the token was created with, if any.
func (t *Token) RequestID() string { return t.rights.grant.RequestID }

// Encode is the token's stored value.
func (t *Token) Encode() []byte {
	g := t.rights.grant
	value := record.NewValue(128).Text(string(t.hash[:])).Int(t.createdAt.UnixMilli()).
		Text(g.Name).Text(g.Producer).Bool(g.Viewer).Bool(g.Admin)
	for _, scopes := range [][]string{g.Publish, g.Consume} {
		value = value.Count(len(scopes))
		for _, scope := range scopes {
			value = value.Text(scope)
		}
	}
	if g.RequestID != "" {
		value = value.Text(g.RequestID)
	}
	return value
}

// DecodeToken reads what Encode wrote.
func DecodeToken(key string, value []byte) (*Token, error) {
	fields := record.Read(value)
	var hashed hash
	copy(hashed[:], fields.Bytes())
	createdAt := fields.Int()
	grant := api.Grant{Name: fields.Text(), Producer: fields.Text(), Viewer: fields.Bool(), Admin: fields.Bool()}
	for _, scopes := range []*[]string{&grant.Publish, &grant.Consume} {
		for range fields.Count(maxScopes) {
			*scopes = append(*scopes, fields.Text())
		}
	}
	if fields.More() {
		grant.RequestID = fields.Text()
	}
	if err := fields.Close("a token", key); err != nil {
		return nil, err
	}
	return newToken(key[len(record.Token):], grant, hashed, createdAt), nil
}
