// Package examples holds the manifests that "statusfold up" applies to its local cluster.
package examples

import "embed"

// FS holds the YAML files of this folder.
//
//go:embed *.yaml
var FS embed.FS
