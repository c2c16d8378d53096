package filter

import (
	"regexp"
	"regexp/syntax"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// node is one step of a program that CEL has planned.
type node = interpreter.InterpretableV2

// step stands in for a node.
type step struct {
	id  int64
	run func(*interpreter.ExecutionFrame) ref.Val
}

func (s *step) ID() int64                                      { return s.id }
func (s *step) Exec(frame *interpreter.ExecutionFrame) ref.Val { return s.run(frame) }

func (s *step) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, s.run)
}

// rewriter puts this package's rules into a program, node by node.
type rewriter struct {
	source     []rune
	positions  *ast.SourceInfo
	conditions map[int64]bool // the nodes that must give true or false
	presences  map[int64]bool // the calls of has
}

func newRewriter(checked *cel.Ast) *rewriter {
	root := checked.NativeRep().Expr()
	r := &rewriter{
		source: []rune(checked.Source().Content()), positions: checked.NativeRep().SourceInfo(),
		conditions: map[int64]bool{root.ID(): true}, presences: map[int64]bool{},
	}
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
			r.presences[e.ID()] = true
		}
		if name := e.AsCall().FunctionName(); name == operators.LogicalAnd || name == operators.LogicalOr || name == operators.LogicalNot {
			for _, operand := range e.AsCall().Args() {
				r.conditions[operand.ID()] = true
			}
		}
	}))
	return r
}

func (r *rewriter) rewrite(planned node) (rewritten node, err error) {
	switch rewritten = planned; planned := planned.(type) {
	case interpreter.InterpretableConst:
		rewritten = r.exactLiteral(planned)
	case interpreter.InterpretableCall:
		if rewritten, err = r.call(planned); err != nil {
			return nil, err
		}
	}
	if r.presences[planned.ID()] {
		rewritten = presence(rewritten)
	}
	if r.conditions[planned.ID()] {
		rewritten = condition(rewritten)
	}
	return rewritten, nil
}

// exactLiteral reads a decimal again from the source, since CEL has rounded it to a float64.
func (r *rewriter) exactLiteral(literal interpreter.InterpretableConst) node {
	rounded, isDouble := literal.Value().(types.Double)
	if !isDouble {
		return literal
	}
	text := strconv.FormatFloat(float64(rounded), 'g', -1, 64)
	if at, known := r.positions.GetOffsetRange(literal.ID()); known {
		if text = decimalLiteral.FindString(string(r.source[at.Start:])); rounded < 0 {
			text = "-" + text
		}
	}
	return interpreter.NewConstValue(literal.ID(), parseNumber(text))
}

var decimalLiteral = regexp.MustCompile(`[0-9.]+([eE][-+]?[0-9]+)?`)

func (r *rewriter) call(call interpreter.InterpretableCall) (node, error) {
	operator, args := binaries[call.Function()], call.Args()
	switch call.Function() {
	case operators.Negate:
		operator, args = func(a, _ ref.Val) ref.Val { return negate(a) }, []node{args[0], interpreter.NewConstValue(0, types.True)}
	case overloads.Matches:
		var err error
		if operator, err = r.matcher(args[1]); err != nil {
			return nil, err
		}
	}
	if operator == nil {
		return call, nil
	}
	return &step{call.ID(), func(frame *interpreter.ExecutionFrame) ref.Val {
		a, b := args[0].Exec(frame), args[1].Exec(frame)
		frame.CostTracker().EvalBinary(frame, call.ID(), call, a, b, types.True) // first, so that work over the limit never starts
		return apply(operator, a, b)
	}}, nil
}

// matcher compiles a pattern once. One that came from the message would have no bound.
func (r *rewriter) matcher(pattern node) (binary, error) {
	at := r.positions.GetStartLocation(pattern.ID())
	literal, isLiteral := pattern.(interpreter.InterpretableConst)
	if !isLiteral {
		return nil, invalidAt(at.Line(), at.Column(), "the pattern of matches must be a string in quotes")
	}
	text, _ := literal.Value().(types.String)
	parsed, err := syntax.Parse(string(text), syntax.Perl)
	if err != nil {
		return nil, invalidAt(at.Line(), at.Column(), err.Error())
	}
	if program, err := syntax.Compile(parsed.Simplify()); err != nil || len(program.Inst) > maxPatternSize {
		return nil, invalidAt(at.Line(), at.Column(), "the pattern is too large")
	}
	compiled := regexp.MustCompile(string(text))
	return func(subject, _ ref.Val) ref.Val {
		if text, ok := subject.(types.String); ok {
			return types.Bool(compiled.MatchString(string(text)))
		}
		return types.NewErr("%s is not a string", describe(subject))
	}, nil
}

// presence makes has(body.a.b) false if b is null, or a is absent.
func presence(test node) node {
	return &step{test.ID(), func(frame *interpreter.ExecutionFrame) ref.Val {
		if result := test.Exec(frame); !isAbsent(result) {
			return result
		}
		return types.False
	}}
}

// condition notes a fault in the evaluation, before && or || can drop it.
func condition(operand node) node {
	return &step{operand.ID(), func(frame *interpreter.ExecutionFrame) ref.Val {
		result := operand.Exec(frame)
		if result.Type() != types.BoolType && !types.IsError(result) {
			result = types.NewErr("%s is not true or false", describe(result))
		}
		if isFault(result) {
			found, _ := frame.ResolveName(evaluationName)
			if e := found.(*evaluation); e.fault == nil {
				e.fault = result.(*types.Err)
			}
		}
		return result
	}}
}
