package broker_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store/memstore"
)

func TestTokensHaveALimitThatOutlastsARestart(t *testing.T) {
	data, grant := memstore.New(), api.Grant{Name: "n"}
	b, err := broker.Open(data, broker.Config{})
	require.NoError(t, err)
	var last api.Token
	for range api.MaxTokens {
		last, err = b.CreateToken("shop", grant)
		require.NoError(t, err)
	}
	require.ErrorContains(t, errorOf(b.CreateToken("shop", grant)), "limit of 10000 tokens")
	require.NoError(t, b.Close())

	b, err = broker.Open(data, broker.Config{})
	require.NoError(t, err)
	defer b.Close()
	require.ErrorContains(t, errorOf(b.CreateToken("shop", grant)), "limit of 10000 tokens")
	require.NoError(t, b.DeleteToken(last.ID))
	require.NoError(t, errorOf(b.CreateToken("shop", grant)))
	require.NoError(t, errorOf(b.CreateNamespaceAdmin("shop")), "the root admin still gets in")
}
