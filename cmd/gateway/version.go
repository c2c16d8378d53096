package main

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// linkedCommit is set with -ldflags by a build that has no checkout, as in the Dockerfile.
var linkedCommit string

// archivedCommit is filled in by `git archive`, because .gitattributes names this file.
const archivedCommit = "$Format:%H$"

func version() string {
	build, _ := debug.ReadBuildInfo()
	return describeBuild(cmp.Or(build, new(debug.BuildInfo)), cmp.Or(linkedCommit, archivedCommit))
}

// describeBuild gives the module's version, and the commit if that is known and the version does not hold it.
func describeBuild(build *debug.BuildInfo, commit string) string {
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" {
			commit = setting.Value
		}
	}
	name := cmp.Or(build.Main.Version, "(devel)")
	commit = commit[:min(len(commit), 12)]
	if strings.HasPrefix(commit, "$") || strings.Contains(name, commit) {
		return name
	}
	return name + " commit " + commit
}
