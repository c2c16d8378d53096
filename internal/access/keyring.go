package access

import (
	"sync"
	"sync/atomic"

	"github.com/halfway/halfway/api"
)

// Keyring verifies the credentials of one namespace. Reading it takes no lock.
type Keyring struct {
	tokens    sync.Map // id: *Token
	ticketKey atomic.Pointer[[]byte]
}

// Add makes a token good.
func (k *Keyring) Add(token *Token) { k.tokens.Store(token.rights.id, token) }

// Revoke ends a token, its tickets, and whatever is bound to either.
func (k *Keyring) Revoke(id string) {
	if token, found := k.tokens.LoadAndDelete(id); found {
		token.(*Token).revoke()
	}
}

// Describe lists the tokens by id.
func (k *Keyring) Describe() map[string]api.Token {
	described := map[string]api.Token{}
	for id, token := range k.tokens.Range {
		described[id.(string)] = token.(*Token).Describe()
	}
	return described
}

func (k *Keyring) find(id string) *Token {
	found, _ := k.tokens.Load(id)
	token, _ := found.(*Token)
	return token
}

// Verify returns a credential's rights, or a 401.
func (k *Keyring) Verify(login *Login, credential Credential) (*Rights, error) {
	switch {
	case credential.Root:
		return Everything, nil
	case credential.isTicket:
		return k.verifyTicket(login, credential)
	}
	if token := k.find(credential.body); token != nil && token.hash.equal(&credential.hash) {
		return &token.rights, nil
	}
	return nil, credential.Unknown()
}
