//go:build integration

package faults_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func TestABackupMovesToPostgreSQLAndBack(t *testing.T) {
	database := pgtest.Start(t).NewDatabase(t)
	file, cut := filepath.Join(format1, "halfway.backup"), filepath.Join(t.TempDir(), "cut")
	sound, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(cut, sound[:len(sound)-1], 0o600))
	refused(t, "not usable", "restore", "--postgres", database, cut)
	mustTool(t, "restore", "--postgres", database, file)
	refused(t, "empty", "restore", "--postgres", database, file)

	shared := gatewaytest.NewWithLogin(t, "--retention", century)
	shared.Postgres = database
	shared.Start()
	for _, was := range recordedAnswers(t) {
		shared.Token = was.Token
		require.Eventually(t, func() bool { return shared.Do("GET", was.Path, nil).Status != 503 }, gatewaytest.Patience, gatewaytest.Patience/6000)
	}
	shared.Token = adminToken
	alone := gatewaytest.NewWithLogin(t, "--retention", century)
	restoreInPlace(t, alone, backUp(t, shared))
	opensWhole(t, shared)
	opensWhole(t, alone)
}
