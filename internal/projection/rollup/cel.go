package rollup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// CostLimit bounds one expression on one parent, in CEL's units.
const CostLimit = 250_000

const (
	maxExpressionLength = 8192

	parentVariable    = "parent"
	conditionFunction = "condition"
	currentFunction   = "current"
	// No expression can spell this name.
	orderedFunction = "@ordered"
)

var errTooCostly = fmt.Errorf("it passes the cost limit of %d", CostLimit)

// language is CEL as rollups have it. Nothing in it reads a clock.
var language = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.OptionalTypes(cel.OptionalTypesVersion(2)), ext.Strings(ext.StringsVersion(5)),
		cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpressionLength),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.Function(conditionFunction, cel.MemberOverload("object_condition_string", []*cel.Type{cel.DynType, cel.StringType}, cel.StringType,
			cel.BinaryBinding(func(object, conditionType ref.Val) ref.Val {
				return onObject(conditionFunction, object, func(fields map[string]any) ref.Val {
					return types.String(conditionOf(fields, string(conditionType.(types.String))))
				})
			}))),
		cel.Function(currentFunction, cel.MemberOverload("object_current", []*cel.Type{cel.DynType}, cel.BoolType,
			cel.UnaryBinding(func(object ref.Val) ref.Val {
				return onObject(currentFunction, object, func(fields map[string]any) ref.Val { return types.Bool(isCurrent(fields)) })
			}))),
		cel.Function(orderedFunction, cel.Overload("ordered_range", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(ordered))),
	)
})

func onObject(function string, object ref.Val, call func(map[string]any) ref.Val) ref.Val {
	if fields, isObject := object.Value().(map[string]any); isObject {
		return call(fields)
	}
	return types.NewErr("%s() needs an object, not a value of type %s", function, object.Type().TypeName())
}

func conditionsOf(object map[string]any) []any {
	status, _ := object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	return conditions
}

func textOf(condition any, name string) string {
	fields, _ := condition.(map[string]any)
	text, _ := fields[name].(string)
	return text
}

func conditionOf(object map[string]any, conditionType string) string {
	for _, condition := range conditionsOf(object) {
		if textOf(condition, "type") == conditionType {
			return textOf(condition, "status")
		}
	}
	return ""
}

// isCurrent is true of a kind that reports no observedGeneration, as most built-in ones do not.
func isCurrent(object map[string]any) bool {
	observed, reported, _ := unstructured.NestedInt64(object, "status", "observedGeneration")
	generation, _, _ := unstructured.NestedInt64(object, "metadata", "generation")
	return !reported || observed >= generation
}

// expression is a compiled field of a rollup.
type expression struct {
	field string
	run   func(variables map[string]any) (ref.Val, error)
}

// compiler compiles one rollup's expressions.
type compiler struct {
	env       *cel.Env
	variables scope
}

func newCompiler(s *spec) (*compiler, error) {
	base, err := language()
	if err != nil {
		return nil, err
	}
	c := &compiler{variables: scope{parentVariable: {{field: field{kind: s.Parent.groupKind()}}}}}
	object := cel.MapType(cel.StringType, cel.DynType)
	declarations := []cel.EnvOption{cel.Variable(parentVariable, object)}
	for _, child := range s.Children {
		declarations = append(declarations, cel.Variable(child.Name, cel.ListType(object)))
		c.variables[child.Name] = []origin{{field: field{kind: child.groupKind()}}}
	}
	c.env, err = base.Extend(declarations...)
	return c, err
}

// compile adds what the source reads to reached. It must give one of the results.
func (c *compiler) compile(field, source string, reached *reach, results ...*cel.Type) (expression, *problem) {
	fail := func(reason string, at common.Location, message string) (expression, *problem) {
		return expression{}, problemf(reason, "%s:%d:%d: %s", field, max(at.Line(), 1), max(at.Column(), 0)+1, message)
	}
	checked, issues := c.env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return fail(ReasonCompileError, first.Location, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	tree := checked.NativeRep()
	if result := checked.OutputType(); result.Kind() != types.DynKind && !slices.ContainsFunc(results, result.IsExactType) {
		return fail(ReasonCompileError, common.NoLocation, fmt.Sprintf("it gives %s, and must give one of %s", result, results))
	}
	if whole := reached.add(tree, c.variables); whole != nil {
		return fail(ReasonCompileError, tree.SourceInfo().GetStartLocation(whole.ID()), "this uses a whole object: select the fields that it needs")
	}
	if estimate, err := c.env.EstimateCost(checked, costs{}); err == nil && estimate.Max > CostLimit {
		return fail(ReasonCostLimit, common.NoLocation, fmt.Sprintf("even on the smallest objects it may cost %d, over the limit of %d", estimate.Max, CostLimit))
	}

	orderLoops(tree)
	program, err := c.env.Program(checked, cel.CostTracking(costs{}), cel.CostLimit(CostLimit), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	if err != nil {
		return fail(ReasonCompileError, common.NoLocation, err.Error())
	}
	return expression{field: field, run: func(variables map[string]any) (ref.Val, error) {
		value, _, err := program.Eval(variables)
		if cancelled, is := errors.AsType[interpreter.EvalCancelledError](err); is && cancelled.Cause == interpreter.CostLimitExceeded {
			err = errTooCostly
		}
		return value, err
	}}, nil
}

// orderLoops sends every loop's range through ordered. CEL takes a map's keys
// in Go's random order, which would show in lists, in errors and in the cost.
func orderLoops(tree *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind {
			return
		}
		loop := e.AsComprehension()
		if tree.GetType(loop.IterRange().ID()).Kind() == types.ListKind {
			return
		}
		id++
		e.SetKindCase(factory.NewComprehension(e.ID(), factory.NewCall(id, orderedFunction, loop.IterRange()),
			loop.IterVar(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
	}))
}

// ordered returns a map's keys as a sorted list, and anything else as it is.
func ordered(value ref.Val) ref.Val {
	entries, isMap := value.(traits.Mapper)
	if !isMap {
		return value
	}
	var keys []ref.Val
	for it := entries.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		var order types.Int
		if key, ordered := a.(traits.Comparer); ordered {
			order, _ = key.Compare(b).(types.Int)
		}
		return cmp.Or(strings.Compare(a.Type().TypeName(), b.Type().TypeName()), int(order))
	})
	return types.NewRefValList(types.DefaultTypeAdapter, keys)
}

// costs prices what CEL does not know, before a run and during it.
type costs struct{}

// EstimateSize takes all that comes from an object to be tiny, so that only a hopeless expression is refused unrun.
func (costs) EstimateSize(checker.AstNode) *checker.SizeEstimate {
	return new(checker.FixedSizeEstimate(1))
}

func (costs) EstimateCallCost(string, string, *checker.AstNode, []checker.AstNode) *checker.CallEstimate {
	return nil
}

func (costs) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if function != orderedFunction {
		return nil
	}
	if entries, isMap := args[0].(traits.Mapper); isMap {
		return new(uint64(entries.Size().(types.Int)))
	}
	return nil
}
