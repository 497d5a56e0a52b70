// Package ui lists the commands and pages that are one projection's alone.
// It stands apart from the list of projections, so that the services link none of them.
package ui

import (
	firewall "github.com/statusfold/statusfold/internal/projection/firewall/ui"
	"github.com/statusfold/statusfold/internal/ui/module"
)

// All returns them. Most projections have none.
func All() []module.UI {
	return []module.UI{
		firewall.New(),
	}
}
