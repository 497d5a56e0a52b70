package replay_test

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// kubectlGet prints every object of the kinds that the examples have.
func (s story) kubectlGet(format string) string {
	objects, err := manifest.Read(nil, repo.Root(s.t, "examples"))
	ensure.OK(s.t, err)
	var kinds []string
	for _, object := range objects {
		if kind := object.GroupVersionKind().GroupKind().String(); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	kubectl, err := testenv.Options(s.t).Tools.Path(s.t.Context(), "kubectl")
	ensure.OK(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), kubectl, "--kubeconfig", s.Kube.Kubeconfig(), "--cache-dir", s.t.TempDir(),
		"get", strings.Join(kinds, ","), "--all-namespaces", "-o", format)
	cmd.Stderr = s.t.Output()
	printed, err := cmd.Output()
	ensure.OK(s.t, err)
	return string(printed)
}

// asFilesGiveIt leaves out of a plan what only an API server can add: UIDs, generations, and its own Service.
func (s story) asFilesGiveIt(plan string) []any {
	var list struct{ Items []any }
	ensure.OK(s.t, json.Unmarshal([]byte(plan), &list))
	var strip func(any)
	strip = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			delete(value, "uid")
			delete(value, "observedGeneration")
			for _, field := range value {
				strip(field)
			}
		case []any:
			for _, item := range value {
				strip(item)
			}
		}
	}
	strip(list.Items)
	return slices.DeleteFunc(list.Items, func(item any) bool {
		return item.(map[string]any)["metadata"].(map[string]any)["name"] == "kubernetes"
	})
}

func (s story) planReadsKubectl() {
	asYAML, asJSON := s.run(s.kubectlGet("yaml"), "plan -f - -o json", 0), s.run(s.kubectlGet("json"), "plan -f - -o json", 0)
	ensure.Equal(s.t, "the plan of kubectl's YAML and of its JSON", asYAML, asJSON)
	ofFiles := s.run("", "plan -o json -f "+repo.Root(s.t, "examples"), 0, "worker-1", "etcd-encryption")
	ensure.Equal(s.t, "the plan of the files and of kubectl's output", s.asFilesGiveIt(ofFiles), s.asFilesGiveIt(asJSON))
}

func (s story) planLive() {
	const head = `SELECT seq, revision FROM statusfold.clusters`
	s.Settle()
	before := s.Rows(head)
	s.run(s.kubectlGet("yaml"), "plan --live -f - --check", 0, "no output would change")
	s.run("", "plan --live --check -f "+repo.Root(s.t, "examples"), 0, "no output would change")
	table := s.run(collidingFirewall, "plan --live -f - --check", cli.ExitFinding,
		"firewall zz-late reaches 2 nodes (now 0) and collides on 1 (now 0): on worker-1, order 20 of eth0 0.0.0.0/0 keeps the rule of web",
		"newly in error: IngressNodeFirewall zz-late, IngressNodeFirewallNodeState ingress-node-firewall-system/worker-1")
	s.t.Log("\n" + table)
	if !regexp.MustCompile(`change .* worker-1 +good -> bad`).MatchString(table) {
		s.t.Fatalf("the table does not show worker-1 going bad:\n%s", table)
	}
	harmless := strings.NewReplacer("order: 20", "order: 40", "{matchLabels: {zone: east}}", "{matchExpressions: [{key: role, operator: In, values: [worker, database]}]}").Replace(collidingFirewall)
	s.run(harmless, "plan --live -f - --check", 0, "reaches 3 nodes (now 0) and collides on 0", "db-1, worker-1, and 1 more")
	s.run(harmless, "plan --live -f - -o json", 0, `"kind": "List"`, `"nodes": 3`, `"action": "create"`)
	s.Expect(head, nil, before...)
}
