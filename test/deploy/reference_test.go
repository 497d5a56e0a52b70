package deploy_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// referenceRows returns the cells between the first and the last, of the rows whose first cell starts so.
func referenceRows(t *testing.T, prefix string) map[string][]string {
	rows := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(readFile(t, "docs/reference.md"), "`", "")) {
		if strings.HasPrefix(line, "|"+prefix) {
			cells := strings.Split(line, "|")
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			rows[cells[1]] = cells[2 : len(cells)-2]
		}
	}
	return rows
}

func expectMetricsDocumented(t *testing.T, served map[string]metric) {
	rows := referenceRows(t, "statusfold_")
	// A metric with labels is served only once it has a value, so the names come from the source.
	var declared []string
	for _, path := range ensure.Value(filepath.Glob(repo.Root(t, "internal/*/*/*.go")))(t) {
		if source := string(ensure.Value(os.ReadFile(path))(t)); !strings.HasSuffix(path, "_test.go") && strings.Contains(source, "client_golang") {
			for _, name := range regexp.MustCompile(`"(statusfold_\w+)"`).FindAllStringSubmatch(source, -1) {
				declared = append(declared, name[1])
			}
		}
	}
	ensure.Same(t, "the metrics in docs/reference.md", sorted(declared), slices.Sorted(maps.Keys(rows)))
	for name, m := range served {
		if strings.HasPrefix(name, "statusfold_") {
			ensure.Same(t, name+" in docs/reference.md", []string{m.service, m.kind, strings.Join(m.labels, ", ")}, rows[name])
		}
	}
}
