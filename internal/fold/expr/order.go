package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// No expression can spell this name.
const orderedFunction = "@ordered"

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
