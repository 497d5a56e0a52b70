package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"
)

// nodeBytes is what a node counts for besides its text, so that a bomb of empty lists is refused too.
const nodeBytes = 16

// fromYAML converts a section with kubectl's own parser. That one expands aliases
// of any size, and silently drops repeated keys, so the section is checked first.
func (d *decoder) fromYAML(section []byte) (json.RawMessage, error) {
	root, err := parse(bytes.NewReader(section))
	if err != nil {
		// Parse again behind blank lines, so that the message has the file's line numbers.
		_, err = parse(io.MultiReader(strings.NewReader(strings.Repeat("\n", d.lines)), bytes.NewReader(section)))
		return nil, err
	}
	if err := d.check(root, 0, false); err != nil {
		return nil, err
	}
	return sigsyaml.YAMLToJSON(section)
}

func parse(section io.Reader) (*yaml.Node, error) {
	var root, next yaml.Node
	documents := yaml.NewDecoder(section)
	err := documents.Decode(&root)
	if err == nil {
		if err = documents.Decode(&next); err == nil {
			err = fmt.Errorf(`line %d: another document starts, but not after a line feed and "---"`, next.Line)
		}
	}
	if errors.Is(err, io.EOF) {
		return &root, nil
	}
	return nil, err
}

func (d *decoder) check(node *yaml.Node, depth int, aliased bool) error {
	if node.Kind == yaml.AliasNode {
		node, aliased = node.Alias, true
	}
	if depth > MaxDepth+1 { // the document is a node too
		return errTooDeep
	}
	if aliased {
		if d.aliasBudget -= nodeBytes + len(node.Value); d.aliasBudget < 0 {
			return fmt.Errorf("the file's aliases expand to more than the limit of %d MiB", MaxAliasBytes>>20)
		}
	} else if err := d.checkKeys(node); err != nil {
		return err
	}
	for _, child := range node.Content {
		if err := d.check(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) checkKeys(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind != yaml.ScalarNode || key.Value == "<<" {
			continue
		}
		if first, repeated := lines[key.Value]; repeated {
			return fmt.Errorf(`line %d: key %q is already on line %d: remove one, or put "---" between two objects`,
				d.lines+key.Line, key.Value, d.lines+first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}
