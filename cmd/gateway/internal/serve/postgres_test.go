package serve

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOtherDriversConnectionStringsAreRefused(t *testing.T) {
	for _, url := range []string{"", "postgres://u:p@a,b/d", "postgresql:///d?host=/run", "host=a password=x;y", "service=halfway"} {
		assert.NoError(t, CheckPostgres(url), url)
	}
	for _, url := range []string{"jdbc:postgresql://a/d?user=u", "postgresql+psycopg://u@a/d", "Host=a;Database=d", "host=a;database=d", "pgsql:host=a"} {
		assert.ErrorContains(t, CheckPostgres(url), "postgres://", url)
	}
}
