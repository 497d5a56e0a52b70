package expr

import (
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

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
