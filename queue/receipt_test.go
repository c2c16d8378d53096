package queue

import (
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	billing = ReceiptsOf(Address{Topic: "orders", Group: "billing"})
	stock   = ReceiptsOf(Address{Topic: "orders", Group: "stock"})
)

func FuzzReceiptIsReadOnlyAsItWasWritten(f *testing.F) {
	f.Add(uint64(0), int64(1), uint32(0), uint8(0), byte('B'))
	f.Add(^uint64(0), int64(1<<62), ^uint32(0), uint8(31), byte('\n'))
	f.Add(uint64(7), int64(17), uint32(99), uint8(20), byte('='))
	f.Fuzz(func(t *testing.T, generation uint64, offset int64, lease uint32, at uint8, typo byte) {
		receipt := Receipt{generation: generation, offset: offset, lease: lease}
		text := billing.Append(nil, receipt)
		parsed, ok := billing.Parse(string(text))
		require.True(t, ok)
		require.Equal(t, receipt, parsed)

		_, ok = stock.Parse(string(text))
		require.False(t, ok, "another group took it")

		if place := int(at) % len(text); text[place] != typo {
			text[place] = typo
			_, ok = billing.Parse(string(text))
			require.False(t, ok, "a typo went unnoticed")
		}
	})
}

func FuzzReceiptText(f *testing.F) {
	valid := string(billing.Append(nil, Receipt{generation: 3, offset: 17, lease: 1}))
	for _, seed := range []string{"", valid, valid + "\n", valid[1:], valid[:28] + "\r\n\r\n", "квитанция-квитанция"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if receipt, ok := billing.Parse(text); ok {
			require.Equal(t, text, string(billing.Append(nil, receipt)))
		}
	})
}
