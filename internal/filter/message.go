package filter

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/tidwall/gjson"
)

// evaluationName is how an operator finds its evaluation. No expression can spell it.
const evaluationName = "#"

// evaluation gives one run of a filter its variables.
type evaluation struct {
	stored                  []byte
	body, headers, key, tag ref.Val
	// fault is the first condition that could not be judged. CEL keeps only one of
	// the errors in a || b, and a missing a must not hide a b of the wrong type.
	fault error
}

func (e *evaluation) Parent() interpreter.Activation { return nil }

func (e *evaluation) ResolveName(name string) (any, bool) {
	switch name {
	case "body":
		return e.read(&e.body, name, errMissing), true
	case "headers":
		return e.read(&e.headers, name, noHeaders), true
	case "key":
		return e.read(&e.key, name, types.String("")), true
	case "tag":
		return e.read(&e.tag, name, types.String("")), true
	}
	return e, name == evaluationName
}

var noHeaders = types.NewStringStringMap(types.DefaultTypeAdapter, nil)

func (e *evaluation) read(variable *ref.Val, name string, fallback ref.Val) ref.Val {
	if *variable == nil {
		*variable = fallback
		if field := gjson.GetBytes(e.stored, name); field.Exists() {
			*variable = parse(field.Raw)
		}
	}
	return *variable
}

// object and array know their size as JSON, which bounds the work of comparing them.
type (
	object struct {
		traits.Mapper
		bytes int
	}
	array struct {
		traits.Lister
		bytes int
	}
)

// member is a part of an object or an array. It is parsed once, if it is used at all.
type member struct {
	text  string
	value ref.Val
}

type memberAdapter struct{}

func (memberAdapter) NativeToValue(native any) ref.Val {
	m, isMember := native.(*member)
	if !isMember {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	if m.value == nil {
		m.value = parse(m.text)
	}
	return m.value
}

// parse reads the outermost level of valid JSON.
func parse(text string) ref.Val {
	switch value := gjson.Parse(text); {
	case value.Type == gjson.Null:
		return errNull
	case value.Type == gjson.String:
		return types.String(value.Str)
	case value.Type == gjson.Number:
		return parseNumber(value.Raw)
	case value.IsBool():
		return types.Bool(value.Bool())
	case value.IsArray():
		var items []any
		value.ForEach(func(_, item gjson.Result) bool {
			items = append(items, &member{text: item.Raw})
			return len(items) <= maxSteps
		})
		if len(items) > maxSteps {
			return types.NewErr("an array has more than %d items", maxSteps)
		}
		return &array{types.NewDynamicList(memberAdapter{}, items), len(text)}
	default:
		fields := map[string]any{}
		value.ForEach(func(name, field gjson.Result) bool {
			fields[name.Str] = &member{text: field.Raw}
			return len(fields) <= maxSteps
		})
		if len(fields) > maxSteps {
			return types.NewErr("an object has more than %d fields", maxSteps)
		}
		return &object{types.NewStringInterfaceMap(memberAdapter{}, fields), len(text)}
	}
}
