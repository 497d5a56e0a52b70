package web

import (
	"cmp"
	"slices"

	"github.com/statusfold/statusfold/internal/query/audit"
)

// branch is an object, and what fails because it does. The top one is no object: its branches are the roots.
type branch struct {
	audit.Link
	IsRoot   bool
	Branches []*branch
}

// grow joins chains, each of which ends at a root, where they run together.
func grow(chains [][]audit.Link) *branch {
	top := &branch{}
	for _, chain := range chains {
		from := top
		for _, link := range slices.Backward(chain) {
			at := slices.IndexFunc(from.Branches, func(b *branch) bool { return b.Object == link.Object })
			if at < 0 {
				at, from.Branches = len(from.Branches), append(from.Branches, &branch{Link: link, IsRoot: from == top})
			}
			from = from.Branches[at]
		}
	}
	return top
}

// size counts the objects beneath a branch that exist.
func (b *branch) size() (objects int) {
	for _, next := range b.Branches {
		if objects += next.Alike + next.size(); !next.Missing {
			objects++
		}
	}
	return objects
}

func ownWords(l audit.Link) string { return cmp.Or(brief(l.Own().Message), l.Reason) }
