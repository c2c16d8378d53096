package pgstore

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func TestTheLastPrimaryIsTriedFirstAndStillWithTLSFirst(t *testing.T) {
	config, err := pgx.ParseConfig("postgres://a:1,b:2,b:3/database?sslmode=prefer")
	require.NoError(t, err)
	var last lastPrimary
	last.Store(new("b:3"))
	require.NoError(t, last.tryFirst(t.Context(), config))

	order := fmt.Sprintln(config.Host, config.Port, config.TLSConfig != nil)
	for _, host := range config.Fallbacks {
		order += fmt.Sprintln(host.Host, host.Port, host.TLSConfig != nil)
	}
	require.Equal(t, "b 3 true\nb 3 false\na 1 true\na 1 false\nb 2 true\nb 2 false\n", order)
}
