package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/internal/ui/render"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

func runPlan(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	status = cli.Run(t.Context(), append([]string{"plan"}, args...), strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func TestPlanExitStatuses(t *testing.T) {
	firewalls, err := os.ReadFile(repo.Root(t, "examples", "firewall.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	invalid := strings.Replace(string(firewalls), "198.51.100.0/24", "198.51.100.0/99", 1)
	for name, c := range map[string]struct {
		stdin, args    string
		status         int
		stdout, stderr string
	}{
		"good, checked":    {string(firewalls), "-f - --check", 0, "Synchronized=True", ""},
		"invalid":          {invalid, "-f -", 0, "Synchronized=False", "document 6: IngressNodeFirewall ssh is invalid"},
		"invalid, checked": {invalid, "-f - --check", 1, "198.51.100.0/99", "in error: IngressNodeFirewall ssh"},
		"polarity":         {string(firewalls), "-f - -o csv --negative-polarity A,Synchronized", 0, "ssh,bad,Synchronized=True", ""},
		"nothing":          {"", "-f - -o json", 0, `"items": []`, "computes no status"},
		"nothing, checked": {"", "-f - --check", 2, "", "there is nothing to check"},
		"unreadable":       {string(firewalls) + "---\na: [", "-f -", 2, "", "error: standard input: document 9: yaml"},
		"escapes":          {`{apiVersion: v1, kind: Node, metadata: {name: "\e[2J", uid: 1}}`, "-f -", 2, "", `Node \x1b[2J: metadata.uid`},
		"no file":          {"", "-o json", 2, "", "name the manifests with -f"},
		"bad format":       {"", "-f - -o xml", 2, "", "choose from table, json, yaml, csv"},
		"bad namespace":    {"", "-f - -n A/b", 2, "", `"A/b" is no namespace's name`},
	} {
		t.Run(name, func(t *testing.T) {
			status, stdout, stderr := runPlan(t, c.stdin, strings.Fields(c.args)...)
			has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
			if status != c.status || !has(stdout, c.stdout) || !has(stderr, c.stderr) {
				t.Errorf("got status %d, stdout %q, stderr %q; want %d, %q, %q", status, stdout, stderr, c.status, c.stdout, c.stderr)
			}
		})
	}
}

func TestPlanTakesFlagsFromTheEnvironment(t *testing.T) {
	t.Setenv("STATUSFOLD_FIREWALL_NAMESPACE", "from-env")
	t.Setenv("STATUSFOLD_OUTPUT", "yaml")
	if _, stdout, _ := runPlan(t, "", "-f", repo.Root(t, "examples", "firewall.yaml"), "-o", "csv"); !strings.Contains(stdout, ",from-env,worker-1,") {
		t.Errorf("got %s", stdout)
	}
}

func TestPlanOfTheExamplesIsTheSameAsKubectlPrintsThem(t *testing.T) {
	examples := repo.Root(t, "examples")
	status, want, stderr := runPlan(t, "", "-f", examples, "-o", "json")
	var list struct{ Items []any }
	if err := json.Unmarshal([]byte(want), &list); err != nil || status != 0 || stderr != "" || len(list.Items) == 0 {
		t.Fatalf("got status %d, %v, stderr %q, stdout %s", status, err, stderr, want)
	}
	objects, err := manifest.Read(nil, examples)
	if err != nil {
		t.Fatal(err)
	}
	var items []any
	for _, object := range objects {
		object.SetResourceVersion("42")
		items = append([]any{object.Object}, items...)
	}
	for _, format := range []render.Format{render.FormatJSON, render.FormatYAML} {
		var printed bytes.Buffer
		if err := render.Write(&printed, format, nil, map[string]any{"apiVersion": "v1", "kind": "List", "items": items}); err != nil {
			t.Fatal(err)
		}
		if _, got, stderr := runPlan(t, printed.String(), "-f", "-", "-o", "json"); got != want {
			t.Errorf("a List in %s gives another plan: %s%s", format, got, stderr)
		}
	}
}
