package report

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVerdictsComeFromMedians(t *testing.T) {
	rate := Metric{Heading: "Rate", Spread: true}
	results := Results{
		"ours":   {{rate: 9000}, {rate: 1000}, {rate: 2000}},
		"theirs": {{rate: 500}, {rate: 1500}},
	}
	require.Equal(t, "2,000 (1,000 to 9,000)", results.Cell("ours", rate))
	ratio := results.Ratio("ours", "theirs", rate)
	require.Equal(t, "met", AtLeast("", ratio, 2).Verdict())
	require.Equal(t, "met", AtMost("", ratio, 2).Verdict())
	require.Equal(t, "**lost**", Under("", ratio, 2).Verdict())
	require.Equal(t, "**lost**", AtLeast("", ratio, 2.01).Verdict())
	require.Equal(t, "not measured", AtLeast("", results.Ratio("ours", "absent", rate), 2).Verdict())
}
