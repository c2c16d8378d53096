package access

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
)

// A token is hw_NAMESPACE.ID.SECRET, and a ticket hwt_NAMESPACE.CLAIMS.SIGNATURE.
// The namespace is in clear so that a request can be routed before it is verified.
const (
	tokenPrefix  = "hw_"
	ticketPrefix = "hwt_"
)

// hash is all that is kept of a secret. Generated secrets are too long to guess,
// so a slow hash would add nothing.
type hash [sha256.Size]byte

func hashOf(secret string) hash { return sha256.Sum256([]byte(secret)) }

func (h *hash) equal(other *hash) bool { return subtle.ConstantTimeCompare(h[:], other[:]) == 1 }

// Credential is what a request presented. Unless Root is set, only its
// namespace's Keyring can tell whether it is good.
type Credential struct {
	Namespace string
	// Root means the root admin token, or a gateway with no login.
	Root bool

	isTicket    bool
	body, proof string
	hash        hash
}

// split reads from the right, since a namespace may hold dots.
func split(text, prefix string) (credential Credential, ok bool) {
	text, ok = strings.CutPrefix(text, prefix)
	last := strings.LastIndexByte(text, '.')
	middle := strings.LastIndexByte(text[:max(last, 0)], '.')
	if !ok || middle < 0 || api.CheckName("namespace", text[:middle]) != nil {
		return credential, false
	}
	return Credential{Namespace: text[:middle], body: text[middle+1 : last], proof: text[last+1:]}, true
}

// Login knows the root admin tokens. Its zero value is a gateway with no login.
type Login struct {
	required bool
	// root signs new tickets. While it is being changed, the previous one is good too.
	root, previous hash
}

// NewLogin takes the root admin token, or "" for no login, and any previous one.
func NewLogin(adminToken, previous string) Login {
	if adminToken == "" {
		return Login{}
	}
	return Login{required: true, root: hashOf(adminToken), previous: hashOf(cmp.Or(previous, adminToken))}
}

// Required reports whether a request needs a credential.
func (l *Login) Required() bool { return l.required }

// ReadBearer reads an Authorization header. With no login it is optional, but an
// issued token still means what it will mean once there is one.
func (l *Login) ReadBearer(header string) (Credential, error) {
	root := Credential{Namespace: store.DefaultNamespace, Root: true}
	scheme, text, _ := strings.Cut(header, " ")
	if text = strings.TrimSpace(text); text == "" || !strings.EqualFold(scheme, "Bearer") {
		if l.required {
			return Credential{}, api.Problemf(api.CodeUnauthorized, `a token is needed: send it as "Authorization: Bearer TOKEN"`)
		}
		return root, nil
	}
	presented := hashOf(text)
	if l.required && (l.root.equal(&presented) || l.previous.equal(&presented)) {
		return root, nil
	}
	credential, ok := split(text, tokenPrefix)
	switch {
	case ok:
		credential.hash = presented
		return credential, nil
	case l.required:
		return credential, credential.Unknown()
	}
	return root, nil
}

// ReadTicket reads the ticket parameter of a socket.
func ReadTicket(text string) (Credential, error) {
	credential, ok := split(text, ticketPrefix)
	if credential.isTicket = true; !ok {
		return credential, credential.Unknown()
	}
	return credential, nil
}

// Unknown is the 401 for a credential that is not good. It is the same whichever
// part is wrong, and quotes none of it.
func (c *Credential) Unknown() error {
	if c.isTicket {
		return api.Problemf(api.CodeUnauthorized, "the ticket is not valid, or its issuer's token was revoked: get a new one from POST /tickets")
	}
	return api.Problemf(api.CodeUnauthorized, "the token is unknown or revoked: check that it was copied whole, or ask an admin for a new one")
}
