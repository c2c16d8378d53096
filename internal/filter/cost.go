package filter

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// stepCounter charges a call by the size of its arguments. CEL's own rules do
// that only where it knows their types in advance, which for a body it does not.
type stepCounter struct{}

func (stepCounter) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	steps := uint64(1)
	for _, arg := range args {
		switch arg := arg.(type) {
		case types.String:
			if function == overloads.Matches {
				steps += uint64(len(arg) / 4)
			}
			steps += uint64(len(arg) / bytesPerStep)
		case types.Bytes:
			steps += uint64(len(arg) / bytesPerStep)
		case decimal:
			steps += uint64(arg.bits() / 32)
		case traits.MutableLister: // what map and filter collect their results in
		case *object:
			if function != overloads.Size && function != operators.In {
				steps += uint64(arg.bytes / 8)
			}
		case *array:
			if function != overloads.Size {
				steps += uint64(arg.bytes / 8)
			}
		case traits.Lister:
			steps += uint64(arg.Size().(types.Int))
		}
	}
	return &steps
}
