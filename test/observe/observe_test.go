package observe

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

// observer is a pipeline whose watcher may only list and watch, and not autoscalers. It has no key file.
type observer struct {
	*pipeline.Pipeline
	mu   sync.Mutex
	sent bytes.Buffer
}

func startObserver(t *testing.T) *observer {
	kube := testenv.Kube(t)
	kube.ApplyFS(t, deploy.CRDs)
	kube.Apply(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop}, data: {a: b}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: observer}
rules:
- apiGroups: ["", apps, batch, apiextensions.k8s.io, apiregistration.k8s.io, discovery.k8s.io, example.com, statusfold.io]
  resources: ["*"]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: observer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: observer}
subjects: [{kind: ServiceAccount, name: default, namespace: shop}]`)
	_, kubeconfig := kube.ServiceAccount(t, "shop", "default")
	o := &observer{Pipeline: pipeline.New(t, pipeline.Options{Kube: kube,
		Watcher: []string{"--kubeconfig=" + kubeconfig, "--observe=all", "--ignore=limits", "--projections=rollup", "--log-level=debug"}})}
	o.listen(t)
	o.StartAll()
	o.Settle()
	return o
}

// listen keeps all that is sent through NATS.
func (o *observer) listen(t *testing.T) {
	conn, err := nats.Connect(o.NATSURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	if _, err := conn.Subscribe("statusfold.>", func(m *nats.Msg) {
		o.mu.Lock()
		defer o.mu.Unlock()
		messages, _, err := bus.Unbundle(m.Header, m.Data)
		if err != nil {
			t.Error(err)
		}
		for _, message := range messages {
			o.sent.Write(message)
		}
	}); err != nil {
		t.Fatal(err)
	}
}

// sync returns once the log has all earlier changes to a kind, by way of a change to one of its objects.
func (o *observer) sync(t *testing.T, kind, key string) {
	t.Helper()
	version := o.Kube.Patch(t, kind, key, fmt.Sprintf(`{metadata: {labels: {sync: "%d"}}}`, time.Now().UnixNano())).GetResourceVersion()
	o.WaitFor(`SELECT count(*) FROM audit.events WHERE resource_version = $1`, []any{version}, "1")
}

func (o *observer) seq() string { return o.Rows(`SELECT seq FROM audit.clusters`)[0] }

func (o *observer) run(t *testing.T, args ...string) string {
	t.Helper()
	var output bytes.Buffer
	if status := cli.Run(t.Context(), append(args, "--postgres-url", o.PostgresURL), nil, &output, &output); status != 0 {
		t.Fatalf("statusfold %v exited with %d:\n%s", args, status, &output)
	}
	return output.String()
}

func crd(kind, spec, version string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.example.com}
spec: {group: example.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss}, %[3]s
  versions: [{name: v1, served: true, storage: true, %[4]s}]}`, strings.ToLower(kind), kind, spec, version)
}

const anySchema = `schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`

func TestObserve(t *testing.T) {
	t.Parallel()
	o := startObserver(t)
	// The steps build on each other.
	for _, step := range []struct {
		name string
		run  func(*testing.T, *observer)
	}{
		{"a forbidden kind is no error", forbiddenKinds}, {"CRDs come and go", crdsComeAndGo}, {"hidden values", hiddenValues},
		{"edits", edits}, {"warnings", warnings}, {"heartbeats", heartbeats}, {"a rollup changes nothing", addRollup},
		{"a restart adds no event", restart}, {"a dead kind delays no other", deadKinds}, {"no marker is anywhere", noMarkers},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, o) }) || t.Failed() {
			t.Fatalf("stopped at %q", step.name)
		}
	}
	o.run(t, "verify")
}

func forbiddenKinds(t *testing.T, o *observer) {
	o.Expect(`SELECT reason FROM audit.unobserved_kinds WHERE kind = 'HorizontalPodAutoscaler'`, nil,
		`forbidden: allow it with the RBAC rule {apiGroups: ["autoscaling"], resources: ["horizontalpodautoscalers"], verbs: [list, watch]}`)
	o.Expect(`SELECT concat_ws(' ', plural, short_names, namespaced) FROM audit.kinds
		WHERE kind = 'HorizontalPodAutoscaler'`, nil, "horizontalpodautoscalers {hpa} t")
	o.Expect(`SELECT kind FROM audit.gaps`, nil)
	o.Expect(`SELECT kind FROM audit.kinds WHERE kind IN ('Secret', 'Lease', 'LimitRange', 'Endpoints', 'ConfigMap', 'Event', 'HealthRule', 'Pod') ORDER BY 1`, nil,
		"ConfigMap", "Event", "HealthRule", "Pod")
	o.Expect(`SELECT name FROM audit.changes`, nil)
	if metrics, err := o.Aggregator.Get("/metrics"); err != nil || strings.Contains(metrics, "HorizontalPodAutoscaler") {
		t.Errorf("the forbidden kind is in the metrics (%v)", err)
	}
}

func crdsComeAndGo(t *testing.T, o *observer) {
	o.Kube.Apply(t, crd("Plain", "", `schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}`))
	o.Kube.Apply(t, crd("Release", "", anySchema+", subresources: {status: {}}"))
	o.Kube.Apply(t, crd("App", "", anySchema))
	o.Kube.Apply(t, crd("Brief", "", anySchema))
	o.Kube.Apply(t, `{apiVersion: example.com/v1, kind: Brief, metadata: {name: one, namespace: shop}, status: {conditions: [{type: Ready, status: "False"}]}}`)
	testenv.EventuallyWithin(t, 10*time.Second, "the new kind's state", func() error {
		if rows := o.Rows(`SELECT 1 FROM statusfold.live_outputs WHERE kind = 'Brief' AND role = 'state'`); len(rows) == 0 {
			return fmt.Errorf("got %q", rows)
		}
		return nil
	})
	o.Kube.Delete(t, "customresourcedefinition", "briefs.example.com")
	o.WaitFor(`SELECT kind, status FROM audit.kinds WHERE api_group = 'example.com' ORDER BY 1`, nil, "App served", "Brief unwatched", "Release served")
	o.Expect(`SELECT action FROM audit.changes WHERE kind = 'Brief' ORDER BY seq`, nil, "create", "delete")
	o.Expect(`SELECT kind FROM audit.gaps WHERE ended_at IS NULL`, nil)
}

func deadKinds(t *testing.T, o *observer) {
	// It accepts connections, and never answers.
	webhook, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = webhook.Close() }()
	o.Watcher.Stop()
	o.Kube.Apply(t, crd("Stuck", "", anySchema))
	o.Kube.Apply(t, `{apiVersion: example.com/v1, kind: Stuck, metadata: {name: one, namespace: shop}}`)
	o.Kube.Apply(t, crd("Stuck", `conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://`+webhook.Addr().String()+`"}}},`,
		anySchema+`}, {name: v2, served: true, storage: false, `+anySchema))
	o.Kube.Apply(t, `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.dead.example.com}
spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: shop, name: absent}}`)
	o.Watcher.Start()
	o.sync(t, "deployment", "shop/cart")
	o.Kube.Apply(t, crd("Late", "", anySchema))
	o.WaitFor(`SELECT status FROM audit.kinds WHERE kind = 'Late'`, nil, "served")
	o.WaitFor(`SELECT unknown_kinds FROM audit.clusters`, nil, "[Stuck]")
}
