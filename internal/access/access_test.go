package access

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/record"
)

const namespace = "eu.shop_1"

type fixture struct {
	Keyring
	login          Login
	token          *Token
	secret, ticket string
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{login: NewLogin("root", "")}
	f.token, f.secret = NewToken(namespace, api.Grant{Name: "n", Producer: "p", Publish: []string{"a*"}, Consume: []string{"b", "c/d"}}, time.Now())
	f.Add(f.token)
	f.SetTicketKey([]byte("key"))
	issued, err := f.Issue(&f.login, namespace, &f.token.rights, api.TicketRequest{Topic: "b", WholeTopic: true})
	require.NoError(t, err)
	f.ticket = issued.Ticket
	return f
}

func (f *fixture) verify(credential Credential, err error) error {
	if err == nil {
		_, err = f.Verify(&f.login, credential)
	}
	return err
}

func TestCredentialsNameTheirNamespace(t *testing.T) {
	f := newFixture(t)
	token, err := f.login.ReadBearer("bearer  " + f.secret)
	require.NoError(t, f.verify(token, err))
	ticket, err := ReadTicket(f.ticket)
	require.NoError(t, f.verify(ticket, err))
	assert.Equal(t, []string{namespace, namespace}, []string{token.Namespace, ticket.Namespace})
}

func TestChangingAnyCharacterSpoilsACredential(t *testing.T) {
	f := newFixture(t)
	changed := func(text string, i int) string { return text[:i] + string(text[i]^1) + text[i+1:] }
	for i := range f.secret {
		assert.Error(t, f.verify(f.login.ReadBearer("Bearer "+changed(f.secret, i))), i)
	}
	for i := range f.ticket {
		assert.Error(t, f.verify(ReadTicket(changed(f.ticket, i))), i)
	}
}

func TestTicketLastsAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		time.Sleep(time.Minute - time.Millisecond)
		require.NoError(t, f.verify(ReadTicket(f.ticket)))
		time.Sleep(time.Millisecond)
		assert.ErrorContains(t, f.verify(ReadTicket(f.ticket)), "expired")
	})
}

func TestScopes(t *testing.T) {
	rights := Rights{grant: api.Grant{Publish: []string{"orders", "*.eu"}, Consume: []string{"log*", "orders/inv*"}}}
	assert.True(t, rights.Publishes("orders") && rights.Publishes("a.b.eu") && rights.Tails("log") && rights.Joins("orders", "inventory"))
	for name, allowed := range map[string]bool{
		"a longer name": rights.Publishes("orders2"), "another case": rights.Publishes("Orders"), "a dot as a wildcard": rights.Publishes("a-eu"),
		"a group under a tail's scope": rights.Joins("logs", "g"), "a tail under a group's scope": rights.Tails("orders"),
		"a tail named as a group": rights.Tails("orders/inventory"), "another group": rights.Joins("orders", "mail"),
	} {
		assert.False(t, allowed, name)
	}
}

func TestBadGrantsNameTheirField(t *testing.T) {
	for field, grants := range map[string][]api.Grant{
		"name":       {{}, {Name: " "}, {Name: strings.Repeat("я", 129)}},
		"producer":   {{Name: "n", Producer: "*"}, {Name: "n", Publish: []string{"a"}}},
		"publish[0]": {{Name: "n", Producer: "p", Publish: []string{"a/b"}}, {Name: "n", Producer: "p", Publish: []string{"[a]"}}},
		"consume[1]": {{Name: "n", Consume: []string{"a", "a/b/c"}}, {Name: "n", Consume: []string{"*/*", "a/"}}, {Name: "n", Consume: []string{"*", ""}}},
		"consume":    {{Name: "n", Consume: make([]string, maxScopes+1)}},
	} {
		for _, grant := range grants {
			var problem *api.Problem
			require.ErrorAs(t, CheckGrant(grant), &problem, "%+v", grant)
			assert.Equal(t, field, problem.Field)
		}
	}
}

func TestStoredTokenHoldsNoSecretAndIsReadWholeOrNotAtAll(t *testing.T) {
	f := newFixture(t)
	key, value := record.Token+f.token.rights.id, f.token.Encode()
	assert.NotContains(t, string(value), f.secret[strings.LastIndex(f.secret, ".")+1:])
	decoded, err := DecodeToken(key, value)
	require.NoError(t, err)
	assert.Equal(t, f.token.Describe(), decoded.Describe())
	for size := range value {
		_, err := DecodeToken(key, value[:size])
		assert.Error(t, err, size)
	}
}

func FuzzCredential(f *testing.F) {
	for _, seed := range []string{"", "hw_", "hw_..", "hw_default..", "hwt_default.AAAAAAA.", "hwt_.a.b", "hw_a.b.c.d", "\xff."} {
		f.Add(seed)
	}
	fixture := newFixture(f)
	f.Fuzz(func(t *testing.T, text string) {
		assert.Equal(t, strings.TrimSpace(text) == "root", fixture.verify(fixture.login.ReadBearer("Bearer "+text)) == nil)
		assert.Error(t, fixture.verify(ReadTicket(text)))
	})
}

func BenchmarkAuthenticate(b *testing.B) {
	f := newFixture(b)
	header := "Bearer " + f.secret
	b.ReportAllocs()
	for b.Loop() {
		if err := f.verify(f.login.ReadBearer(header)); err != nil {
			b.Fatal(err)
		}
	}
}
