package filter

import (
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// These bound the work on one number. Every float64 fits.
const (
	maxDigits     = 400
	maxNumberBits = 4096
)

// decimal is a number that is not an int64, held exactly. To CEL it is a double.
type decimal struct{ *big.Rat }

func (d decimal) bits() int { return d.Num().BitLen() + d.Denom().BitLen() }

func (d decimal) rounded() types.Double {
	nearest, _ := d.Float64()
	return types.Double(nearest)
}

func (d decimal) Type() ref.Type { return types.DoubleType }
func (d decimal) Value() any     { return float64(d.rounded()) }

func (d decimal) ConvertToNative(to reflect.Type) (any, error) {
	return d.rounded().ConvertToNative(to)
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	digits, finite := d.FloatPrec()
	switch whole := new(big.Int).Quo(d.Num(), d.Denom()); {
	case to == types.DoubleType:
		return d
	case to == types.IntType && whole.IsInt64():
		return types.Int(whole.Int64())
	case to == types.UintType && whole.IsUint64():
		return types.Uint(whole.Uint64())
	case to == types.StringType && finite:
		return types.String(d.FloatString(digits))
	}
	return d.rounded().ConvertToType(to)
}

func (d decimal) Equal(other ref.Val) ref.Val {
	number := rational(other)
	return types.Bool(number != nil && d.Cmp(number) == 0)
}

// parseNumber reads a number in JSON's notation.
func parseNumber(text string) ref.Val {
	if small, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(small)
	}
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if power, _ := strconv.Atoi(exponent); len(text) <= maxDigits && -maxDigits <= power && power <= maxDigits {
		if number, ok := new(big.Rat).SetString(text); ok {
			return numberOf(number)
		}
	}
	return types.NewErr("the number %.20s has more than %d digits", text, maxDigits)
}

// numberOf gives equal numbers one form, so that 150.0 works wherever 150 does.
func numberOf(number *big.Rat) ref.Val {
	switch {
	case number.IsInt() && number.Num().IsInt64():
		return types.Int(number.Num().Int64())
	case decimal{number}.bits() > maxNumberBits:
		return types.NewErr("a result has too many digits")
	}
	return decimal{number}
}

// rational is nil for what is not a finite number.
func rational(value ref.Val) *big.Rat {
	switch value := value.(type) {
	case decimal:
		return value.Rat
	case types.Int:
		return new(big.Rat).SetInt64(int64(value))
	case types.Uint:
		return new(big.Rat).SetUint64(uint64(value))
	case types.Double: // as double("0.1") gives it, which means a tenth
		number, _ := new(big.Rat).SetString(strconv.FormatFloat(float64(value), 'g', -1, 64))
		return number
	}
	return nil
}

func calculate(operator string, a, b *big.Rat) ref.Val {
	result := new(big.Rat)
	switch {
	case operator == operators.Add:
		result.Add(a, b)
	case operator == operators.Subtract:
		result.Sub(a, b)
	case operator == operators.Multiply:
		result.Mul(a, b)
	case b.Sign() == 0:
		return types.NewErr("division by zero")
	case operator == operators.Divide:
		result.Quo(a, b)
	case a.IsInt() && b.IsInt():
		result.SetInt(new(big.Int).Rem(a.Num(), b.Num()))
	default:
		return types.NewErr("%% needs whole numbers")
	}
	return numberOf(result)
}
