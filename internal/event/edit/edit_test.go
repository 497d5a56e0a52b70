package edit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/edit"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
)

// trimmed takes a form such as "spec.a spec.b", or "key:K spec.a" for a judged kind.
func trimmed(t *testing.T, form, kind, fields string) (*event.Change, event.KindState) {
	t.Helper()
	if fields == "" {
		return nil, event.KindState{}
	}
	paths := strings.Fields(form)
	trimmer, judged := trim.New(paths), strings.HasPrefix(form, "key:")
	if judged {
		trimmer = trim.New(paths[1:]).Judging([]byte(paths[0]))
	}
	return new(trimmer.Change(foldtest.Parse(t, "{apiVersion: v1, kind: "+kind+", "+fields+"}"))), event.KindState{Paths: trimmer.Paths(), Judged: judged}
}

func describe(e *event.Edit) string {
	if e == nil {
		return "none"
	}
	return strings.TrimSpace(fmt.Sprint(e.Action, " ", strings.Join(e.Fields, " ")))
}

func TestWhatIsAnEdit(t *testing.T) {
	const (
		plain         = `metadata: {name: a}`
		owned         = `metadata: {name: a, ownerReferences: [{controller: true}]}`
		deleting      = `metadata: {name: a, deletionTimestamp: "2026-01-05T03:12:00Z"}`
		ownedDeleting = `metadata: {name: a, ownerReferences: [{controller: true}], deletionTimestamp: "2026-01-05T03:12:00Z"}`
		evicted       = `, status: {conditions: [{type: DisruptionTarget, reason: EvictionByEvictionAPI}]}`
		notReady      = `{key: node.kubernetes.io/not-ready, effect: NoSchedule}, {key: node.kubernetes.io/not-ready, effect: NoExecute}`
	)
	for name, c := range map[string]struct{ kind, before, after, actor, want string }{
		"a creation":                    {"K", "", plain, "", "create"},
		"a deletion":                    {"K", plain, "", "", "delete"},
		"a deletion that has to wait":   {"K", plain, deleting, "", "delete"},
		"the end of that wait":          {"K", deleting, "", "", "none"},
		"an image":                      {"K", `spec: {containers: [{name: main, image: a}]}`, `spec: {containers: [{name: side}, {name: main, image: b}]}`, "", "update spec.containers[main].image spec.containers[side]"},
		"a label and a hidden value":    {"K", `data: {a.conf: x}`, `metadata: {labels: {app: b}}, data: {a.conf: z}`, "", "update data[a.conf] metadata.labels.app"},
		"a status":                      {"K", `status: {a: 1}`, `status: {a: 2}`, "", "none"},
		"a field that follows a status": {"K", `status: {a: 1}, type: a`, `status: {a: 2}`, "", "update type"},
		"a finalizer and a revision":    {"K", plain, `metadata: {name: a, generation: 2, finalizers: [f], annotations: {deployment.kubernetes.io/revision: "2"}}`, "", "none"},
		"an annotation":                 {"K", plain, `metadata: {name: a, annotations: {a.io/role: b}}`, "", "update metadata.annotations[a.io/role]"},
		"an agent's note on a Node":     {"Node", plain, `metadata: {name: a, annotations: {a: b}}`, "flanneld", "none"},
		"a person's":                    {"Node", plain, `metadata: {name: a, annotations: {a: b}}`, "kubectl-annotate", "update metadata.annotations.a"},
		"an operator's change":          {"Service", owned, owned + `, spec: {a: 1}`, "operator", "update spec.a"},
		"what an operator makes":        {"Service", "", owned, "operator", "none"},
		"a person's change to a copy":   {"K", owned, owned + `, spec: {a: 1}`, "kubectl-edit", "update spec.a"},
		"an owned Pod's deletion":       {"Pod", owned, ownedDeleting, "", "none"},
		"its eviction":                  {"Pod", owned + evicted, ownedDeleting + evicted, "", "delete eviction"},
		"the end of its eviction":       {"Pod", ownedDeleting + evicted, "", "", "none"},
		"a finished Pod's collection":   {"Pod", plain + `, status: {phase: Failed}`, "", "", "none"},
		"what a controller owns":        {"K", owned, owned + `, spec: {a: 1}`, "", "none"},
		"its deletion":                  {"K", owned, "", "", "none"},
		"a Pod's deletion":              {"Pod", plain, deleting, "", "delete"},
		"a Pod's scheduling":            {"Pod", plain, plain + `, spec: {nodeName: a}`, "", "none"},
		"an autoscaler's scaling":       {"K", `spec: {replicas: 1}`, `spec: {replicas: 2}`, edit.HorizontalPodAutoscaler, "update spec.replicas"},
		"the control plane's doing":     {"K", `spec: {a: 1}`, `spec: {a: 2}`, "kube-controller-manager", "none"},
		"the control plane's taints":    {"Node", `spec: {taints: [` + notReady + `]}`, `spec: {}`, "", "none"},
		"somebody's taint":              {"Node", `spec: {}`, `spec: {taints: [{key: gpu, effect: NoSchedule}]}`, "", "update spec.taints[gpu]"},
		"a cordon":                      {"Node", `spec: {}`, `spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}`, "", "update spec.unschedulable"},
	} {
		step := edit.Step{Judged: true}
		step.Before, _ = trimmed(t, "key:1", c.kind, c.before)
		if step.After, _ = trimmed(t, "key:1", c.kind, c.after); step.After != nil {
			step.After.Actor = c.actor
		}
		if got := describe(edit.Of(step)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnotherTrimIsNoChange(t *testing.T) {
	object := func(replicas int) string {
		return fmt.Sprintf(`metadata: {name: a, labels: {a: b}, annotations: {a: b}}, status: {lastSyncTime: "2026-01-05T03:12:00Z"},
			spec: {replicas: %d, empty: {}, values: {a: 1, b: 2}, containers: [{name: main, image: a, args: [x, z], env: [{name: A, value: x}]}]}`, replicas)
	}
	forms := []string{"", "spec", "metadata.labels status.lastSyncTime", "spec.containers.image spec.empty.a", "spec.containers.env.value spec.values.a spec.containers.args metadata.annotations"}
	for _, form := range forms {
		forms = append(forms, "key:1 "+form, "key:2 "+form)
	}
	for _, from := range forms {
		for _, to := range forms {
			for replicas, want := range map[int]string{1: "restated", 2: "update spec.replicas"} {
				before, was := trimmed(t, from+" spec.replicas", "K", object(1))
				after, is := trimmed(t, to+" spec.replicas", "K", object(replicas))
				got := "restated"
				if aligned, same := edit.Restate(*before, *after, was, is); !same {
					got = describe(edit.Of(edit.Step{Before: aligned, After: after, Judged: is.Judged}))
				}
				if got != want {
					t.Errorf("from %q to %q: got %q, want %q", from, to, got, want)
				}
			}
		}
	}
}

func TestAnotherFormIsNoChange(t *testing.T) {
	const digest = "hidden:0a0a0a0a:0123456789abcdef"
	change := func(generation int64, fields string) event.Change {
		return event.Change{Generation: generation, Object: fmt.Appendf(nil, `{"data":%s,"metadata":{"generation":%d}}`, fields, generation)}
	}
	spec := func(generation int64, fields string) event.Change { return change(generation, `{},"spec":`+fields) }
	for name, c := range map[string]struct {
		before, after event.Change
		want          string
	}{
		"a value that now shows":    {change(0, `{"a":"`+digest+`"}`), change(0, `{"a":"info"}`), "restated"},
		"one that is now masked":    {spec(1, `{"a":"ghp_1"}`), spec(1, `{"a":"`+digest+`"}`), "restated"},
		"arguments, one by one":     {spec(1, `{"args":["`+digest+`"]}`), spec(1, `{"args":["-v","`+digest+`"]}`), "restated"},
		"a field that is now kept":  {spec(1, `{}`), spec(1, `{"a":1}`), "restated"},
		"what is derived":           {change(0, `{}`), change(0, `{},"statusfold":{"a":1}`), "restated"},
		"a hidden value's change":   {change(0, `{"a":"`+digest+`"}`), change(0, `{"a":"`+digest[:31]+`0"}`), "update data.a"},
		"a new key":                 {change(0, `{"a":"`+digest+`"}`), change(0, `{"a":"info","b":"1"}`), "update data.b"},
		"an edit while it was down": {spec(1, `{"a":"`+digest+`","b":1}`), spec(2, `{"a":"info","b":2,"c":3}`), "update spec.b spec.c"},
	} {
		for _, side := range []*event.Change{&c.before, &c.after} {
			var object any
			if err := json.Unmarshal(side.Object, &object); err != nil {
				t.Fatal(err)
			}
			side.Object, _ = json.Marshal(object) // in the order of a trimmed one
		}
		got := "restated"
		was, is := event.KindState{Judged: true}, event.KindState{Judged: true, Form: trim.Form(event.Settings{})}
		if aligned, same := edit.Restate(c.before, c.after, was, is); !same {
			got = describe(edit.Of(edit.Step{Before: aligned, After: &c.after, Judged: true}))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
