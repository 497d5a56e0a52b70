// Package migrations holds the database schema. Never edit a released file: add the next one.
package migrations

import "embed"

// FS has the migrations, in goose's format.
//
//go:embed *.sql
var FS embed.FS
