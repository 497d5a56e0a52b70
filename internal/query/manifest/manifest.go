// Package manifest reads Kubernetes objects from files, as kubectl does.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Limits of one file. Input past one is refused.
const (
	MaxFileBytes = 64 << 20
	MaxDepth     = 100
	// MaxAliasBytes bounds what YAML aliases expand to.
	MaxAliasBytes = 16 << 20
)

// Object is a manifest, and where it was found.
type Object struct {
	*unstructured.Unstructured
	// Origin reads like "shop.yaml: document 2", or "all.json: document 1, item 7".
	Origin string
}

// Read returns the objects of files, of the YAML and JSON files below folders, and of stdin for "-", in order.
func Read(stdin io.Reader, paths ...string) ([]Object, error) {
	var objects []Object
	for _, path := range paths {
		found, err := readPath(stdin, path)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func readPath(stdin io.Reader, path string) ([]Object, error) {
	if path == "-" {
		return Decode("standard input", stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return readFile(path)
	}
	files, err := filesBelow(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var objects []Object
	for _, file := range files {
		found, err := readFile(file)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// filesBelow skips hidden names, which hold CI workflows, editors' files and a mounted ConfigMap's second copy.
func filesBelow(folder string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != "." && strings.HasPrefix(filepath.Base(path), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, filepath.Join(folder, path))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = errors.New("the folder has no .yaml, .yml or .json file")
	}
	return files, err
}

func readFile(path string) ([]Object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Decode(path, file)
}
