package main

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheVersionNamesTheCommitOnceIfItIsKnown(t *testing.T) {
	const commit, unknown = "0123456789abcdef0123456789abcdef01234567", "$Format:%H$"
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: commit}}
	for _, c := range []struct {
		version, given, want string
		settings             []debug.BuildSetting
	}{
		{"v1.2.0", unknown, "v1.2.0 commit 0123456789ab", checkout},
		{"v0.0.0-20270102093000-0123456789ab+dirty", unknown, "v0.0.0-20270102093000-0123456789ab+dirty", checkout},
		{"(devel)", commit, "(devel) commit 0123456789ab", nil},
		{"v1.2.0", unknown, "v1.2.0", nil},
		{"", unknown, "(devel)", nil},
	} {
		assert.Equal(t, c.want, describeBuild(&debug.BuildInfo{Main: debug.Module{Version: c.version}, Settings: c.settings}, c.given))
	}
}
