package access

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/record"
)

const defaultTicketTTL = time.Minute

// ticket is signed and not stored, so issuing one writes nothing.
type ticket struct {
	issuer            string
	topic, group, key string
	expiresAt         time.Time
}

// SetTicketKey gives the keyring its namespace's stored key.
func (k *Keyring) SetTicketKey(key []byte) { k.ticketKey.Store(&key) }

// HasTicketKey reports whether Issue may be called.
func (k *Keyring) HasTicketKey() bool { return k.ticketKey.Load() != nil }

// sign needs two secrets. Without the root admin token a backup forges no ticket,
// and without the stored key a ticket is no help in guessing that token.
func (k *Keyring) sign(root *hash, namespace, claims string) string {
	mac := hmac.New(sha256.New, *k.ticketKey.Load())
	mac.Write(root[:])
	mac.Write([]byte(namespace + "." + claims))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Issue makes a ticket for a stream that its issuer may open.
func (k *Keyring) Issue(login *Login, namespace string, issuer *Rights, sent api.TicketRequest) (api.Ticket, error) {
	ttl, badTTL := api.OptionalDuration("ttl", sent.TTL)
	key, badKey := api.OptionalText("key", sent.Key)
	group, badGroup := "", error(nil)
	if sent.Group != nil {
		group, badGroup = *sent.Group, api.CheckName("group", *sent.Group)
	}
	if err := cmp.Or(api.CheckName("topic", sent.Topic), badGroup, badKey, api.CheckSize("key", len(key), api.MaxKeyBytes), badTTL,
		issuer.checkStream(sent.Topic, sent.Group), checkTicketScope(sent)); err != nil {
		return api.Ticket{}, err
	}
	expiresAt := time.Now().Add(cmp.Or(ttl, defaultTicketTTL)).UnixMilli()
	claims := base64.RawURLEncoding.EncodeToString(record.NewValue(128).Text(issuer.id).Text(sent.Topic).Text(group).Text(key).Int(expiresAt))
	return api.Ticket{
		Ticket:    ticketPrefix + namespace + "." + claims + "." + k.sign(&login.root, namespace, claims),
		ExpiresAt: time.UnixMilli(expiresAt).UTC(),
	}, nil
}

// checkTicketScope demands exactly one of key, group and wholeTopic. A key that a
// program failed to fill in must not open every customer's messages.
func checkTicketScope(sent api.TicketRequest) error {
	switch {
	case sent.Key != nil && sent.Group != nil:
		return api.Invalidf("key", "is for tails: a group's member gets every key, so leave out key or group")
	case sent.WholeTopic && (sent.Key != nil || sent.Group != nil):
		return api.Invalidf("wholeTopic", "is for a tail of every key: leave it out, or leave out key and group")
	case !sent.WholeTopic && sent.Key == nil && sent.Group == nil:
		return api.Invalidf("key", `is missing or null: give the key whose messages the holder may see, or "wholeTopic":true for all of them`)
	}
	return nil
}

func (k *Keyring) verifyTicket(login *Login, credential Credential) (*Rights, error) {
	signedBy := func(root *hash) bool {
		return hmac.Equal([]byte(credential.proof), []byte(k.sign(root, credential.Namespace, credential.body)))
	}
	if !k.HasTicketKey() || !signedBy(&login.root) && !signedBy(&login.previous) {
		return nil, credential.Unknown()
	}
	claims, err := base64.RawURLEncoding.DecodeString(credential.body)
	fields := record.Read(claims)
	t := &ticket{issuer: fields.Text(), topic: fields.Text(), group: fields.Text(), key: fields.Text(), expiresAt: time.UnixMilli(fields.Int())}
	if err != nil || fields.Close("a ticket", "") != nil {
		return nil, credential.Unknown()
	}
	if !time.Now().Before(t.expiresAt) {
		return nil, api.Problemf(api.CodeUnauthorized, "the ticket expired at %s: get a new one from POST /tickets", t.expiresAt.UTC().Format(time.RFC3339))
	}
	rights := *Everything
	if t.issuer != "" {
		token := k.find(t.issuer)
		if token == nil {
			return nil, credential.Unknown()
		}
		rights = token.rights
	}
	rights.ticket = t
	return &rights, nil
}

// TicketKey is the one key that a ticket is for. It is empty for any other credential.
func (r *Rights) TicketKey() string {
	if r.ticket == nil {
		return ""
	}
	return r.ticket.key
}

// Stream judges a socket's parameters. A ticket supplies its group and key where they are left out.
func (r *Rights) Stream(params api.SubscribeParams) (api.SubscribeParams, error) {
	if t := r.ticket; t != nil {
		if t.group != "" {
			params.Group = cmp.Or(params.Group, &t.group)
		}
		if t.key != "" {
			params.Key = cmp.Or(params.Key, &t.key)
		}
		if params.Topic != t.topic || params.Group != nil && *params.Group != t.group || t.key != "" && *params.Key != t.key {
			return params, api.Problemf(api.CodeForbidden, "the ticket is for another topic, group or key: connect with those that it was issued for")
		}
	}
	return params, r.checkStream(params.Topic, params.Group)
}

func (r *Rights) checkStream(topic string, group *string) error {
	switch {
	case group != nil && !r.Joins(topic, *group):
		return Forbiddenf(`join that group: it needs "%.128s/%.128s" in consume`, topic, *group)
	case group == nil && !r.Tails(topic) && !r.Viewer():
		return Forbiddenf("tail that topic: it needs viewer, or %.128q in consume", topic)
	}
	return nil
}
