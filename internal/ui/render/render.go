// Package render prints answers as tables, JSON, YAML or CSV. Text from a cluster stays text in each.
package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

// Format is the value of -o. It is a pflag.Value.
type Format string

// A table is for people, and the others for programs.
const (
	FormatTable Format = "table"
	FormatJSON  Format = "json"
	FormatYAML  Format = "yaml"
	FormatCSV   Format = "csv"
)

// Formats lists the formats' names.
var Formats = []string{string(FormatTable), string(FormatJSON), string(FormatYAML), string(FormatCSV)}

// Set takes a format's name in any letter case.
func (f *Format) Set(name string) error {
	if name = strings.ToLower(name); !slices.Contains(Formats, name) {
		return errors.New("choose from " + strings.Join(Formats, ", "))
	}
	*f = Format(name)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type names the value in a command's help.
func (f *Format) Type() string { return "format" }

// Write prints the table in the table and CSV formats, and the value in JSON and YAML.
func Write(w io.Writer, format Format, table *Table, value any) error {
	switch format {
	case FormatJSON:
		return JSON(w, value)
	case FormatYAML:
		return YAML(w, value)
	case FormatCSV:
		return table.WriteCSV(w)
	default:
		return table.Write(w)
	}
}

// JSON prints a value, indented.
func JSON(w io.Writer, value any) error {
	document, err := marshal(value, func(r rune) string {
		var escape string
		for _, unit := range utf16.AppendRune(nil, r) {
			escape += fmt.Sprintf(`\u%04x`, unit)
		}
		return escape
	})
	if err == nil {
		_, err = w.Write(document)
	}
	return err
}

// YAML prints a value by its JSON field names.
func YAML(w io.Writer, value any) error {
	document, err := marshal(value, func(r rune) string { return fmt.Sprintf(`\U%08x`, r) })
	if err == nil {
		document, err = yaml.JSONToYAML(document)
	}
	if err == nil {
		_, err = w.Write(document)
	}
	return err
}

// marshal also escapes the control characters that JSON allows: terminals obey them, and YAML refuses them.
func marshal(value any, escape func(rune) string) ([]byte, error) {
	var plain, escaped bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	for _, r := range plain.String() {
		if r != '\n' && unprintable(r) {
			escaped.WriteString(escape(r))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes(), nil
}
