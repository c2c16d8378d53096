package writer

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWriteTableAgreesWithAMapAsItGrowsAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table writeTable
	for _, keys := range []int{1, 5000, 3, 3, 3, 3, 3, 3, 3, 3, 700} {
		positions := map[string]int{}
		for range 2 * keys {
			key := strconv.Itoa(random.IntN(keys))
			value, found := table.get(key, hashOf(key))
			position, known := positions[key]
			require.Equal(t, known, found)
			if known {
				require.Equal(t, key, string(value))
			} else {
				position = len(positions)
			}
			require.Equal(t, position, table.place(key))
			positions[key], table.list[position].Value = position, []byte(key)
		}
		table.reset()
	}
}
