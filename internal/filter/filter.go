// Package filter judges messages by an expression over their body, headers, key
// and tag. The language is CEL, with three changes that suit JSON from many
// producers: numbers are exact, a missing or null field is no match, and
// comparing values of different types is an error, where CEL says "not equal".
package filter

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/halfway/halfway/api"
)

const (
	// maxSteps bounds the work on one message. A step is one operation, or one item
	// or bytesPerStep bytes that it goes through.
	maxSteps     = 250_000
	bytesPerStep = 64
	// maxPatternSize counts the instructions of a compiled regular expression.
	maxPatternSize = 256
	maxReasonRunes = 200
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("body", cel.DynType), cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("key", cel.StringType), cel.Variable("tag", cel.StringType),
		cel.CrossTypeNumericComparisons(true), cel.ParserRecursionLimit(64),
		cel.ASTValidators(cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()),
	)
})

// Filter is an expression, safe for concurrent use. Nil stands for none.
type Filter struct {
	text    string
	program func() (cel.Program, error)
}

// Parse validates what a user sent. A blank text gives nil.
func Parse(text string) (*Filter, error) {
	if len(text) > api.MaxFilterBytes {
		return nil, api.Invalidf("filter", "has %d bytes: the limit is %d", len(text), api.MaxFilterBytes)
	}
	if text = strings.TrimPrefix(text, "\uFEFF"); strings.TrimSpace(text) == "" {
		return nil, nil
	}
	f := Restore(text)
	if _, err := f.program(); err != nil {
		return nil, err
	}
	return f, nil
}

// Restore is the filter whose String was stored. It is compiled at its first use.
func Restore(text string) *Filter {
	if text == "" {
		return nil
	}
	return &Filter{text, sync.OnceValues(func() (cel.Program, error) { return compile(text) })}
}

// String is the expression as it was written.
func (f *Filter) String() string {
	if f == nil {
		return ""
	}
	return f.text
}

func compile(text string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		cause := strings.TrimSuffix(first.Message, " (in container '')")
		if strings.Contains(cause, "(double, int)") || strings.Contains(cause, "(int, double)") {
			cause += ", so give both numbers a point, as in 100.0"
		}
		return nil, invalidAt(first.Location.Line(), first.Location.Column(), cause)
	}
	if result := checked.OutputType(); result != cel.BoolType && result != cel.DynType {
		return nil, invalidAt(1, 0, fmt.Sprintf("it gives a value of type %s, and not true or false", result))
	}
	program, err := env.Program(checked, cel.CustomDecoratorV2(newRewriter(checked).rewrite),
		cel.CostTracking(stepCounter{}), cel.CostLimit(maxSteps))
	if _, worded := errors.AsType[*api.Problem](err); err != nil && !worded {
		err = invalidAt(1, 0, err.Error())
	}
	return program, err
}

func invalidAt(line, column int, cause string) error {
	return api.Invalidf("filter", "is wrong at line %d, column %d: %.*s; write CEL over body, headers, key and tag, "+
		"as in body.amount > 100 && body.region == 'eu'", max(line, 1), max(column, 0)+1, maxReasonRunes, cause)
}

// Match judges a message in its stored form, a JSON object. An error says why it
// cannot be judged, in words for the filter's author.
func (f *Filter) Match(stored []byte) (bool, error) {
	program, err := f.program()
	if err != nil {
		return false, err
	}
	e := &evaluation{stored: stored}
	result, _, err := program.Eval(e)
	if _, over := errors.AsType[interpreter.EvalCancelledError](err); over {
		return false, fmt.Errorf("the filter takes more than %d steps on this message", maxSteps)
	}
	switch {
	case err == nil:
		return result == types.True, nil
	case e.fault != nil:
		err = e.fault
	case isAbsent(result):
		return false, nil
	}
	return false, fmt.Errorf("the filter cannot judge this message: %.*s", maxReasonRunes, err)
}
