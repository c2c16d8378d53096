package filter

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// A field that is missing or null is an error inside an expression, so that it
// spreads as SQL's NULL does. All runs share these two, so they have a node id: CEL would write one into an error that has none.
var (
	errMissing = types.NewErrWithNodeID(-1, "no such key")
	errNull    = types.NewErrWithNodeID(-1, "no such key: it is null")
)

// isAbsent goes by the text because CEL does not export the type of its errors.
func isAbsent(value ref.Val) bool {
	err, failed := value.(*types.Err)
	return failed && (strings.HasPrefix(err.Error(), "no such key") || strings.HasPrefix(err.Error(), "index out of bounds"))
}

// isFault reports an error other than an absent field.
func isFault(value ref.Val) bool { return types.IsError(value) && !isAbsent(value) }

type binary func(a, b ref.Val) ref.Val

// binaries replace CEL's operators. They are given no errors.
var binaries = map[string]binary{
	operators.Equals:        equal,
	operators.NotEquals:     func(a, b ref.Val) ref.Val { return not(equal(a, b)) },
	operators.Less:          ordered(func(order int) bool { return order < 0 }),
	operators.LessEquals:    ordered(func(order int) bool { return order <= 0 }),
	operators.Greater:       ordered(func(order int) bool { return order > 0 }),
	operators.GreaterEquals: ordered(func(order int) bool { return order >= 0 }),
	operators.In:            contained,
	operators.Add:           arithmetic(operators.Add),
	operators.Subtract:      arithmetic(operators.Subtract),
	operators.Multiply:      arithmetic(operators.Multiply),
	operators.Divide:        arithmetic(operators.Divide),
	operators.Modulo:        arithmetic(operators.Modulo),
}

func not(value ref.Val) ref.Val {
	if truth, ok := value.(types.Bool); ok {
		return !truth
	}
	return value
}

func negate(value ref.Val) ref.Val {
	if number := rational(value); number != nil {
		return numberOf(new(big.Rat).Neg(number))
	}
	if negater, ok := value.(traits.Negater); ok && value.Type() == types.DurationType {
		return negater.Negate()
	}
	return types.NewErr("%s is not a number", describe(value))
}

func compareNumbers(a, b ref.Val) (order int, bothNumbers bool) {
	if x, ok := a.(types.Int); ok {
		if y, ok := b.(types.Int); ok {
			return cmp.Compare(x, y), true
		}
	}
	if x, y := rational(a), rational(b); x != nil && y != nil {
		return x.Cmp(y), true
	}
	return 0, false
}

func equal(a, b ref.Val) ref.Val {
	if order, ok := compareNumbers(a, b); ok {
		return types.Bool(order == 0)
	}
	if a.Type() != b.Type() && a != types.NullValue && b != types.NullValue {
		return incomparable(a, b)
	}
	return types.Equal(a, b)
}

func ordered(holds func(order int) bool) binary {
	return func(a, b ref.Val) ref.Val {
		if order, ok := compareNumbers(a, b); ok {
			return types.Bool(holds(order))
		}
		if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			if order, ok := comparer.Compare(b).(types.Int); ok {
				return types.Bool(holds(int(order)))
			}
		}
		return incomparable(a, b)
	}
}

// contained fails only if the value can be compared with no item of the list.
func contained(value, container ref.Val) ref.Val {
	switch container := container.(type) {
	case traits.Mapper:
		found, has := container.Find(value)
		return types.Bool(has && found != errNull)
	case traits.Lister:
		var failure ref.Val
		compared := false
		for items := container.Iterator(); items.HasNext() == types.True; {
			switch same := apply(equal, value, items.Next()); {
			case same == types.True:
				return same
			case same == types.False:
				compared = true
			case isFault(same):
				failure = same
			}
		}
		if failure != nil && !compared {
			return failure
		}
		return types.False
	}
	return types.NewErr("%s is not an array or an object", describe(container))
}

func arithmetic(operator string) binary {
	return func(a, b ref.Val) ref.Val {
		if x, y := rational(a), rational(b); x != nil && y != nil {
			return calculate(operator, x, y)
		}
		var result ref.Val
		if adder, ok := a.(traits.Adder); ok && operator == operators.Add {
			result = adder.Add(b)
		} else if subtractor, ok := a.(traits.Subtractor); ok && operator == operators.Subtract {
			result = subtractor.Subtract(b)
		}
		if result == nil || types.IsError(result) {
			return types.NewErr("cannot apply %s to %s and %s", strings.Trim(operator, "_"), describe(a), describe(b))
		}
		return result
	}
}

// apply passes errors on, a fault before an absent field. A null field is a value only beside the word null.
func apply(operator binary, a, b ref.Val) ref.Val {
	switch {
	case a == errNull && b == types.NullValue, a == types.NullValue && b == errNull:
		return operator(types.NullValue, types.NullValue)
	case isFault(a), types.IsError(a) && !isFault(b):
		return a
	case types.IsError(b):
		return b
	}
	return operator(a, b)
}

func incomparable(a, b ref.Val) ref.Val {
	return types.NewErr("cannot compare %s with %s", describe(a), describe(b))
}

func describe(value ref.Val) string {
	switch value := value.(type) {
	case types.String:
		return fmt.Sprintf("the string %.40q", string(value))
	case types.Int, types.Uint, types.Double, decimal:
		return fmt.Sprintf("the number %.40s", value.ConvertToType(types.StringType).Value())
	case types.Bool:
		return fmt.Sprint(value)
	case traits.Lister:
		return "an array"
	case traits.Mapper:
		return "an object"
	}
	return "a " + value.Type().TypeName()
}
