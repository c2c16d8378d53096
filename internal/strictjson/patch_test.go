package strictjson

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPatchKeepsAHeaderWithASimilarName(t *testing.T) {
	settings := Object{"checkHeaders": []byte(`{"X-Api-Key":"kept","X-Tenant":"old"}`)}
	require.NoError(t, settings.Merge(Object{"check_headers": []byte(`{"X-ApiKey":"added","x-tenant":"new"}`)}))
	require.Len(t, settings, 1)
	assert.JSONEq(t, `{"X-Api-Key":"kept","X-ApiKey":"added","x-tenant":"new"}`, string(settings["check_headers"]))
}

func TestAPatchThatIsNoObjectIsToldSo(t *testing.T) {
	_, err := DecodePatch([]byte("null"))
	assert.ErrorContains(t, err, "not a JSON object: send one with the fields to change")
}
