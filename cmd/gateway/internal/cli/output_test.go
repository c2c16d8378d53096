package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSafeChangesOnlyWhatCouldSteerATerminal(t *testing.T) {
	for text, shown := range map[string]string{
		"":                       "",
		"Zoë 在庫 ~\u200d\ufffd":   "Zoë 在庫 ~\u200d\ufffd",
		"\x1b[0m é\n\x7f\u202ez": `\u001b[0m é\n\u007f\u202ez`,
		"a\x9bb\U000e0001":       "a\ufffdb" + `\udb40\udc01`,
	} {
		assert.Equal(t, shown, safe(text))
	}
}
