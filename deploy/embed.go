// Package deploy holds what a cluster needs in order to run statusfold.
package deploy

import (
	"embed"
	"io/fs"
)

//go:embed chart/crds/*.yaml
var files embed.FS

// CRDs holds statusfold's own CRDs, a file each.
var CRDs, _ = fs.Sub(files, "chart/crds") // fails only for an invalid path
