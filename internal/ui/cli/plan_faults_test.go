package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/statusfold/statusfold/test/testenv/repo"
)

func TestPlanOfInputsThatWentWrong(t *testing.T) {
	for folder, c := range map[string]struct {
		flags  string
		status int
		// want and unwanted are patterns for stdout followed by stderr.
		want, unwanted string
	}{
		"generation": {"", 0, `(?m)^App .* Ready=False`, ""},
		"refused":    {"--check -o json", 1, `(?s)"message": "[^\n]*(port\.name|ingress\.class)[^\n]*\n\s*"reason": "Invalid"`, `"kind": "Ingress"`},
		"misspelt":   {"--check", 2, `kind IngressNodeFirewal of .* did you mean IngressNodeFirewall\.`, ""},
		"moving":     {"-o yaml", 0, `clustername: east`, `(?m)^    compliant: `},
		"readable":   {"-o yaml", 0, `(?s)name: node-a.*action: Deny.*ports: 23`, ""},
		"unrendered": {"", 2, `run 'helm template'`, ""},
	} {
		paths, _ := filepath.Glob(repo.Shared(t, "faults", folder) + "/*")
		if len(paths) == 0 {
			t.Errorf("%s has no cases", folder)
		}
		for _, path := range paths {
			status, stdout, stderr := runPlan(t, "", append(strings.Fields(c.flags), "-f", path)...)
			printed := stdout + stderr
			if status != c.status || !regexp.MustCompile(c.want).MatchString(printed) || c.unwanted != "" && regexp.MustCompile(c.unwanted).MatchString(printed) {
				t.Errorf("%s: got status %d, and\n%s", path, status, printed)
			}
		}
	}
}

func TestPlanCannotCheckWhatAToolHasYetToBuild(t *testing.T) {
	const node = "apiVersion: v1\nkind: Node\nmetadata: {name: a}\n"
	for _, c := range []struct {
		file, text string
		status     int
	}{
		{"templates/a.yaml", "kind: Deployment\n{{ .Values.more }}", 0},
		{"templates/a.yaml", "kind: IngressSet\n{{ .Values.more }}", 2},
		{"templates/a.yaml", "kind: {{ .Values.kind }}", 2},
		{"patch.yaml", "kind: Deployment", 0},
		{"patch.yaml", "kind: IngressNodeFirewall", 2},
	} {
		folder := t.TempDir()
		if err := os.CopyFS(folder, fstest.MapFS{"node.yaml": {Data: []byte(node)}, "Chart.yaml": {Data: []byte("name: a")},
			"kustomization.yaml": {Data: []byte("patches: [{path: patch.yaml}]")}, c.file: {Data: []byte(c.text)}}); err != nil {
			t.Fatal(err)
		}
		if status, _, stderr := runPlan(t, "", "--check", "-f", folder); status != c.status || !strings.Contains(stderr, "skipped 2 files") {
			t.Errorf("%+v: got status %d, and %s", c, status, stderr)
		}
	}
}
