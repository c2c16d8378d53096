package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryOperationFrameAndClientMethodIsTimed(t *testing.T) {
	require.NoError(t, checkCoverage(calls))

	fewer := slices.DeleteFunc(slices.Clone(calls), func(c call) bool {
		return strings.HasPrefix(c.name, "frame drain") || c.name == "GET /tx" || c.name == "Client.Stats"
	})
	require.EqualError(t, checkCoverage(fewer), "no call times Client.Stats, GET /tx, frame drain")
}
