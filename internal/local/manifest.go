package local

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// ReadManifests decodes the named YAML or JSON files, and those below the named
// folders. With no paths, it reads all of fsys.
func ReadManifests(fsys fs.FS, paths ...string) ([]*unstructured.Unstructured, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var objects []*unstructured.Unstructured
	read := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
			return err
		}
		text, err := fs.ReadFile(fsys, name)
		if err != nil {
			return err
		}
		decoded, err := DecodeManifests(text)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		objects = append(objects, decoded...)
		return nil
	}
	for _, root := range paths {
		if err := fs.WalkDir(fsys, root, read); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// DecodeManifests decodes a stream of YAML or JSON documents.
func DecodeManifests(text []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for number := 1; ; number++ {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && len(document.Raw) > 0 {
			object := &unstructured.Unstructured{}
			err = object.UnmarshalJSON(document.Raw)
			objects = append(objects, object)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
}
