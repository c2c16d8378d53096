package rotation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/store/record"
)

func TestEachReplacedSecretSignsForADay(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	fields := record.Read(Retired{}.With("first", start).With("second", start.Add(time.Hour)).AppendTo(nil))
	retired := Read(&fields)
	assert.Equal(t, []string{"second", "first"}, retired.Signing(start.Add(Overlap-1)))
	assert.Equal(t, []string{"second"}, retired.Signing(start.Add(Overlap)))
	assert.Equal(t, start.Add(25*time.Hour), retired.Until(start))
	assert.Empty(t, retired.Signing(start.Add(25*time.Hour)))
	for range 100 {
		retired = retired.With("another", start)
	}
	assert.Len(t, retired, mostRetired)
}
