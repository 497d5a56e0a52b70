package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

func crdYAML(kind, plural, status string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, %[3]s}
`, kind, plural, status)
}

func rollupYAML(name, parent, child, conditionType, expression string) string {
	return fmt.Sprintf(`---
apiVersion: statusfold.io/v1alpha1
kind: StatusRollup
metadata: {name: %s}
spec:
  parent: {apiVersion: example.com/v1, kind: %s}
  children: [{name: items, %s, join: {label: tenant}}]
  conditions: [{type: %s, status: '%s'}]
`, name, parent, child, conditionType, expression)
}

func TestRollup(t *testing.T) {
	t.Parallel()
	const anyFields, widget, tenantKind = "x-kubernetes-preserve-unknown-fields: true", "apiVersion: example.com/v1, kind: Widget", "apiVersion: example.com/v1, kind: Tenant"
	kube := sharedKube(t)
	ns := kube.Namespace(t)
	kubeconfig := limitedUser(t, kube, `- {apiGroups: [statusfold.io, example.com, apps, batch], resources: ["*"], verbs: [list, watch]}`)
	options := only(kube, "rollup")
	options.Watcher = append(options.Watcher, "--kubeconfig="+kubeconfig)
	p := pipeline.Start(t, options)
	tenant, types := ns+"/acme", "{range .status.conditions[*]}{.type}={.status} {end}"
	object := func(kind, name, rest string) string {
		return fmt.Sprintf("---\n{apiVersion: example.com/v1, kind: %s, metadata: {name: %s, namespace: %s, labels: {tenant: acme}}, %s}\n", kind, name, ns, rest)
	}
	s := steps{t}

	s.run("a rollup on kinds that were never seen needs no restart, and keeps other conditions", func(t *testing.T) {
		kube.Apply(t, crdYAML("Tenant", "tenants", anyFields)+crdYAML("Widget", "widgets", anyFields)+
			object("Tenant", "acme", "spec: {}, status: {conditions: ["+conditionYAML("Theirs", "True")+"]}")+
			object("Widget", "one", "spec: {size: 3, password: hunter2}")+
			rollupYAML("sizes", "Tenant", widget, "Small", "items.all(w, w.spec.size < 5)"))
		waitField(t, kube, "tenant", tenant, types, "Theirs=True Small=True")
		waitField(t, kube, "statusrollup", "sizes", condition("Ready", "reason"), "Active")
		p.Expect(`SELECT object #>> '{spec}' FROM audit.events WHERE kind = 'Widget'`, nil, `{"size": 3}`)
	})

	s.run("an edit recomputes the parents, and history keeps the old verdict", func(t *testing.T) {
		before := time.Now().Format(time.RFC3339Nano)
		kube.Apply(t, rollupYAML("sizes", "Tenant", widget, "Small", "items.all(w, w.spec.size < 2 && !has(w.spec.colour))"))
		waitField(t, kube, "tenant", tenant, types, "Theirs=True Small=False")
		contains(t, statusfold(t, p, "get", "tenant/acme", "-n", ns, "--at", before, "-o", "json"), `"status": "True"`)
		contains(t, statusfold(t, p, "get", "tenant/acme", "-n", ns, "-o", "json"), `"status": "False"`)
		statusfold(t, p, "verify")
	})

	s.run("a change that a snapshot finds is the cause of what follows", func(t *testing.T) {
		for _, step := range [][2]string{{"0", "True"}, {"4", "False"}} {
			p.Watcher.Stop()
			kube.Patch(t, "widget", ns+"/one", "{spec: {size: "+step[0]+"}}")
			p.Watcher.Start()
			waitField(t, kube, "tenant", tenant, condition("Small", "status"), step[1])
			p.Expect(`SELECT e.name, e.object #>> '{spec,size}' FROM audit.current_status s
				JOIN audit.events e ON e.seq = s.cause_seq WHERE s.name = 'acme'`, nil, "one "+step[0])
		}
	})

	s.run("bad rollups say why, and delay nothing else", func(t *testing.T) {
		costly := "true"
		for range 6 {
			costly = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(i, " + costly + ")"
		}
		kube.Apply(t, rollupYAML("typo", "Tenant", widget, "A", "items.all(w,")+
			rollupYAML("costly", "Tenant", widget, "B", costly)+
			rollupYAML("secrets", "Tenant", "apiVersion: v1, kind: Secret", "C", "size(items) > 0")+
			rollupYAML("forbidden", "Tenant", "apiVersion: v1, kind: ConfigMap", "D", "size(items) > 0"))
		for name, reason := range map[string]string{"typo": "CompileError", "costly": "CostLimitExceeded", "secrets": "KindRefused", "forbidden": "KindUnavailable"} {
			waitField(t, kube, "statusrollup", name, condition("Ready", "status", "reason"), "False "+reason)
		}
		contains(t, field(t, kube.Get(t, "statusrollup", "forbidden"), condition("Ready", "message")), "forbidden")
		kube.Patch(t, "widget", ns+"/one", `{spec: {size: 1}}`)
		waitField(t, kube, "tenant", tenant, condition("Small", "status"), "True")
		p.Watcher.WaitReady()
		for _, name := range []string{"typo", "costly", "secrets", "forbidden"} {
			kube.Delete(t, "statusrollup", name)
		}
		waitField(t, kube, "tenant", tenant, types, "Theirs=True Small=True")
	})

	s.run("a rollup on its own kind settles", func(t *testing.T) {
		// If it could see its own condition, it would flip for ever.
		kube.Apply(t, rollupYAML("self", "Tenant", tenantKind, "Odd", `items.all(i, i.condition("Odd") != "True")`))
		waitField(t, kube, "tenant", tenant, types, "Theirs=True Small=True Odd=True")
		p.Settle()
		seq := p.Rows(`SELECT seq FROM audit.clusters`)
		p.Folded()
		p.Expect(`SELECT seq FROM audit.clusters`, nil, seq...)
	})

	s.run("a condition that the schema prunes fails, and is not written again", func(t *testing.T) {
		kube.Apply(t, crdYAML("Strict", "stricts", "properties: {phase: {type: string}}")+object("Strict", "rigid", "spec: {}")+
			rollupYAML("pruned", "Strict", widget, "Kept", "true"))
		p.WaitFor(`SELECT sync, sync_detail LIKE '%prune%' FROM audit.current_status WHERE name = 'rigid'`, nil, "failed true")
		p.Folded()
		p.Expect(`SELECT count(*) FROM audit.writes WHERE name = 'rigid'`, nil, "1")
	})

	s.run("a rollup on a Deployment or a Job settles, and in shadow mode is no drift", func(t *testing.T) {
		const pod = `{metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]`
		onKind := func(name, apiVersion, kind string) string {
			return strings.Replace(rollupYAML(name, kind, widget, "Counted", "size(items) == 0"), "example.com/v1", apiVersion, 1)
		}
		kube.Apply(t, fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, namespace: %[1]s}, spec: {selector: {matchLabels: {app: a}}, template: %[2]s}}}}\n---\n"+
			"{apiVersion: batch/v1, kind: Job, metadata: {name: app, namespace: %[1]s}, spec: {template: %[2]s, restartPolicy: Never}}}}", ns, pod))
		const syncs = `SELECT kind, sync, sync_detail LIKE '%shadow mode' IS TRUE FROM audit.current_status WHERE namespace = $1 AND name = 'app' ORDER BY 1`
		p.Writer.Stop()
		shadow := pipeline.New(t, pipeline.Options{Kube: kube, PostgresURL: p.PostgresURL, NATSURL: p.NATSURL}).Writer
		shadow.Start()
		kube.Apply(t, onKind("deployments", "apps/v1", "Deployment")+onKind("jobs", "batch/v1", "Job"))
		p.WaitFor(syncs, []any{ns}, "Deployment pending true", "Job pending true")
		p.WaitFor(`SELECT sync, sync_detail LIKE '%shadow mode' FROM audit.current_status WHERE name = 'jobs'`, nil, "pending true")
		p.Expect(`SELECT name FROM audit.drift WHERE name IN ('app', 'deployments', 'jobs')`, nil)

		shadow.Stop()
		p.Writer.Start()
		p.WaitFor(syncs, []any{ns}, "Deployment synced false", "Job synced false")
		expectField(t, kube, "job", ns+"/app", condition("Counted", "status"), "True")
		p.Expect(`SELECT kind, outcome FROM audit.writes WHERE namespace = $1 AND name = 'app' ORDER BY 1`, []any{ns}, "Deployment ok", "Job ok")
		kube.Delete(t, "statusrollup", "deployments")
		kube.Delete(t, "statusrollup", "jobs")
		waitField(t, kube, "deployment", ns+"/app", types, "")
	})

	s.run("deleting a rollup removes its condition, even while the writer is down", func(t *testing.T) {
		kube.Delete(t, "statusrollup", "self")
		waitField(t, kube, "tenant", tenant, types, "Theirs=True Small=True")
		p.Writer.Stop()
		kube.Delete(t, "statusrollup", "sizes")
		kube.Delete(t, "statusrollup", "pruned")
		p.WaitFor(`SELECT name FROM audit.current_status`, nil)
		p.Writer.Start()
		waitField(t, kube, "tenant", tenant, types, "Theirs=True")
		p.WaitFor(`SELECT name FROM statusfold.sync`, nil)
		statusfold(t, p, "verify")
	})
}
