package manifest_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/query/manifest"
)

// inFolder puts files, given as names and texts, in the folder d.
func inFolder(t *testing.T, pairs ...string) {
	t.Chdir(t.TempDir())
	files := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1])}
	}
	if err := os.CopyFS("d", files); err != nil {
		t.Fatal(err)
	}
}

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	others := []string{
		"ansible.yml", "- hosts: all\n  tasks: [{k8s: {definition: {apiVersion: v1, kind: Node}}}]\n",
		"base/kustomization.yaml", "resources: [../node.yaml]\n",
		"chart/Chart.yaml", "apiVersion: v2\nname: shop\n",
		"chart/values.yaml", "kind: DaemonSet\nmetadata: {}\n",
		"ci.yml", "build:\n  script: !reference [.setup, script]\nbuild: {}\n",
		"latin-1.yaml", "greeting: caf\xe9\n",
		"prod/kustomization.yml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\npatches: [{path: a.yaml}]\npatchesStrategicMerge: [b.yaml]\n",
		"tsconfig.json", "{\n  // comment\n  \"strict\": true,\n}",
	}
	inFolder(t, append([]string{"node.yaml", nodeA, "prod/a.yaml", nodeA, "prod/b.yaml", nodeA,
		"chart/templates/node.yaml", "apiVersion: v1\nkind: Node\n{{- if .Values.x }}\n", "chart/crds/b.yaml", nodeB}, others...)...)
	files, err := manifest.Load(nil, "d")
	if err != nil {
		t.Fatal(err)
	}
	if len(files.Objects) != 2 || !cmp.Equal(files.Templates[0].Kinds, []string{"Node"}) {
		t.Errorf("got %v and %v", files.Objects, files.Templates)
	}
	want := []string{
		"skipped 8 files with no Kubernetes object: d/ansible.yml, d/base/kustomization.yaml, d/chart/Chart.yaml and 5 more",
		"skipped 2 Kustomize patch files, such as d/prod/a.yaml: run 'kubectl kustomize' and read its output with -f -",
		"skipped 1 Helm template, such as d/chart/templates/node.yaml: run 'helm template' and read its output with -f -",
	}
	if diff := cmp.Diff(want, files.Notices()); diff != "" {
		t.Error(diff)
	}
	for i := 0; i < len(others); i += 2 {
		if _, err := manifest.Load(nil, "d/"+others[i]); err == nil {
			t.Errorf("%s passes when it is named outright", others[i])
		}
	}
}

func TestABrokenManifestInAFolderIsAnError(t *testing.T) {
	for name, text := range map[string]string{
		"no kind":         "apiVersion: v1\nmetadata: {name: a}\n",
		"no type":         "metadata: {name: a}\nspec: {}\n",
		"syntax":          nodeA + "spec: [\n",
		"cut-off JSON":    jsonA[:40],
		"a bare array":    "[" + jsonA + "]",
		"after something": "replicas: 3\n---\n" + nodeA,
		"Latin-1":         nodeA + "# caf\xe9\n",
		"with no chart":   nodeA + "{{- include \"more\" . }}\n",
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, "good.yaml", nodeB, "templates/bad.yaml", text)
			if _, err := manifest.Load(nil, "d"); err == nil || !strings.HasPrefix(err.Error(), "d/templates/bad.yaml: ") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestATemplateSaysToRenderIt(t *testing.T) {
	const head = "apiVersion: v1\nkind: Node\n"
	for _, text := range []string{
		head + "metadata:\n  name: {{ .Release.Name }}\n",
		head + "metadata:\n  name: {{ .name }}\n",
		head + "metadata:\n  name: '{{ include \"fullname\" . }}'\n",
		"{{- if .Values.enabled }}\n" + nodeA + "{{- end }}\n",
	} {
		inFolder(t, "Chart.yaml", "name: a", "templates/a.yaml", text)
		for _, path := range []string{"d", "d/templates/a.yaml"} {
			if _, err := manifest.Load(nil, path); err == nil || !strings.Contains(err.Error(), "'helm template'") {
				t.Errorf("%s with %q: got %v", path, text, err)
			}
		}
	}
	if _, err := manifest.Parse([]byte(nodeA + "spec: {alert: '{{ $labels.pod }}', values: '{{ .Values.x }}'}")); err != nil {
		t.Errorf("an object may hold templates: %v", err)
	}
}

func TestADumpInAFolder(t *testing.T) {
	inFolder(t, "nodes.json", `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}}]}`,
		"shop/deployments.json", `{"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [{"metadata": {"name": "cart"}}]}`,
		"shop/events.json", `{"kind": "EventList", "apiVersion": "v1", "items": null}`, "shop/cart-0/logs.txt", logs("a", "up\n"))
	files, err := manifest.Load(nil, "d")
	if err != nil || len(files.Objects) != 2 || len(files.Notices()) > 0 || files.Objects[1].GroupVersionKind().String() != "apps/v1, Kind=Deployment" {
		t.Errorf("got %+v, %v", files, err)
	}
}

func TestLogsDoNotCountTowardsTheLimit(t *testing.T) {
	start, end, _ := strings.Cut(logs("a", "|"), "|")
	parts, line := []io.Reader{strings.NewReader(jsonA + "\n" + start)}, strings.Repeat("x", 1<<20)+"\n"
	for range manifest.MaxFileBytes>>20 + 1 {
		parts = append(parts, strings.NewReader(line))
	}
	if objects, err := manifest.Decode("f", io.MultiReader(append(parts, strings.NewReader(end+jsonB))...)); err != nil || len(objects) != 2 {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestOfARepeatedKeyTheLastCounts(t *testing.T) {
	files, err := manifest.Load(strings.NewReader(nodeA+"metadata: {name: b}\n"), "-")
	if err != nil || files.Objects[0].GetName() != "b" || len(files.Repeats) != 1 || len(files.Notices()) != 1 {
		t.Errorf("got %+v, %v", files, err)
	}
	if _, err := manifest.Load(strings.NewReader(nodeA+nodeB), "-"); err == nil {
		t.Error("an object was lost for want of a separator")
	}
}
