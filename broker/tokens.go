package broker

import (
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

func (b *Broker) loadTokens(batch *writer.Batch) error {
	b.tokens = map[string]string{}
	key, err := record.Get(batch, record.TicketKey)
	if err != nil {
		return err
	}
	if key != nil {
		b.keyring.SetTicketKey(key)
	}
	return record.Each(batch, record.Token, func(pair store.Pair) error {
		token, err := access.DecodeToken(pair.Key, pair.Value)
		if err == nil {
			b.keyring.Add(token)
			b.tokens[token.Describe().ID] = token.RequestID()
		}
		return err
	})
}

// Verify returns the rights of a credential of this broker's namespace. It does not wait for the writer.
func (b *Broker) Verify(login *access.Login, credential access.Credential) (*access.Rights, error) {
	return b.keyring.Verify(login, credential)
}

// CreateToken issues a token that names this broker's namespace. Only this answer holds its secret.
func (b *Broker) CreateToken(namespace string, grant api.Grant) (api.Token, error) {
	return b.createToken(namespace, grant, api.MaxTokens)
}

// CreateNamespaceAdmin issues the token by which the root admin gets into a namespace. Its limit
// is higher, so that the namespace's own admins cannot lock the root admin out by using up the tokens.
func (b *Broker) CreateNamespaceAdmin(namespace string) (api.Token, error) {
	return b.createToken(namespace, api.Grant{Name: "admin of " + namespace[:min(len(namespace), 100)], Admin: true}, 2*api.MaxTokens)
}

func (b *Broker) createToken(namespace string, grant api.Grant, most int) (api.Token, error) {
	token, secret := access.NewToken(namespace, grant, time.Now())
	described := token.Describe()
	described.Token = secret
	return query(b, access.CheckGrant(grant), func(batch *writer.Batch) (api.Token, error) {
		if grant.RequestID != "" {
			for id, requestID := range b.tokens {
				if requestID == grant.RequestID {
					b.revoke(batch, id) // its answer was lost, and with it the only copy of its secret
				}
			}
		}
		if len(b.tokens) >= most {
			return api.Token{}, api.Problemf(api.CodeInvalidRequest, "this namespace has its limit of %d tokens: revoke some, and give browsers tickets instead", most)
		}
		b.tokens[described.ID] = grant.RequestID
		batch.Put(record.Token+described.ID, token.Encode())
		batch.AfterDurable(func() { b.keyring.Add(token) })
		return described, nil
	})
}

// Tokens lists the tokens, oldest first.
func (b *Broker) Tokens(page Page) (list api.TokenList, err error) {
	if err := b.do(func(*writer.Batch) error { return nil }); err != nil {
		return list, err // a stopped broker's keyring may be out of date
	}
	tokens := b.keyring.Describe()
	list.Items, list.NextCursor, err = pageOf(page, slices.Sorted(maps.Keys(tokens)), func(id string) (api.Token, error) { return tokens[id], nil })
	return list, err
}

// DeleteToken revokes a token and its tickets.
func (b *Broker) DeleteToken(id string) error {
	return b.change(api.CheckName("id", id), func(batch *writer.Batch) error {
		if _, found := b.tokens[id]; !found {
			return api.Problemf(api.CodeTokenNotFound, "no token has that id: GET /tokens lists them")
		}
		b.revoke(batch, id)
		return nil
	})
}

func (b *Broker) revoke(batch *writer.Batch, id string) {
	delete(b.tokens, id)
	batch.Delete(record.Token + id)
	batch.AfterDurable(func() { b.keyring.Revoke(id) })
}

// CreateTicket issues a ticket. A namespace's first one also stores the key that signs them.
func (b *Broker) CreateTicket(login *access.Login, namespace string, issuer *access.Rights, sent api.TicketRequest) (api.Ticket, error) {
	if !b.keyring.HasTicketKey() {
		key, err := query(b, nil, ensureTicketKey)
		if err != nil {
			return api.Ticket{}, err
		}
		b.keyring.SetTicketKey(key)
	}
	return b.keyring.Issue(login, namespace, issuer, sent)
}

func ensureTicketKey(batch *writer.Batch) ([]byte, error) {
	key, err := record.Get(batch, record.TicketKey)
	if key == nil && err == nil {
		key = []byte(rand.Text())
		batch.Put(record.TicketKey, key)
	}
	return key, err
}
