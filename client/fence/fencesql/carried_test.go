package fencesql

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARangeOfSkippedRowsCoversNoGap(t *testing.T) {
	seqs := []int64{300, 7, 8}
	for seq := int64(100); seq < 220; seq++ {
		if seq != 160 { // it may commit late
			seqs = append(seqs, seq)
		}
	}
	require.Equal(t, "seq + 0 NOT BETWEEN 100 AND 159 AND seq + 0 NOT BETWEEN 161 AND 219 AND seq + 0 NOT IN (-1,7,8,300)", seqNotAmong(seqs))
	require.Equal(t, "seq + 0 NOT IN (-1)", seqNotAmong(nil))
}
