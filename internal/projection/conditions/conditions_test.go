package conditions_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/conditions"
)

var (
	resourceKind = event.GroupKind{Group: "resources.gardener.cloud", Kind: "ManagedResource"}
	nodeKind     = event.GroupKind{Kind: "Node"}
	resourceKey  = resourceKind.Key("", "x")
	observed     = event.KindState{Status: event.Served, Version: "v1", Paths: conditions.Paths, Observed: true}
)

const absent = "absent"

func newLog(t *testing.T) *foldtest.Log {
	log := foldtest.New(t, conditions.New())
	log.SetSettings(event.Settings{NegativePolarity: []string{"Degraded"}})
	log.SetKindState(resourceKind, observed)
	log.SetKindState(nodeKind, observed)
	return log
}

func withStatus(kind event.GroupKind, status string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x, uid: u1}, status: %s}", kind.APIVersion("v1"), kind.Kind, status)
}

func withCondition(kind event.GroupKind, conditionType, status string) string {
	if status == absent {
		return withStatus(kind, "{}")
	}
	return withStatus(kind, fmt.Sprintf("{conditions: [{type: %s, status: %q, reason: Old}]}", conditionType, status))
}

func healthy(status string) string { return withCondition(resourceKind, "ResourcesHealthy", status) }

// spelt gives "TYPE FROM>TO HEALTH" for each transition, with "newly" where that holds.
func spelt(changes fold.Changes) string {
	or := func(status *string) string {
		if status == nil {
			return absent
		}
		return *status
	}
	var all []string
	for _, t := range changes.Transitions {
		text := fmt.Sprintf("%s %s>%s %s", t.Type, or(t.From), or(t.To), t.Health)
		if t.NewlyUnhealthy {
			text += " newly"
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func TestEveryChangeOfStatus(t *testing.T) {
	// A line for each status before, and a column for each status after.
	statuses := []string{absent, "True", "False", "Unknown", "Progressing"}
	positive := [][]string{
		{"", "good", "bad newly", "unknown", "unknown"},
		{"removed", "", "bad newly", "unknown", "unknown"},
		{"removed", "good", "", "unknown", "unknown"},
		{"removed", "good", "bad", "", "unknown"},
		{"removed", "good", "bad", "unknown", ""},
	}
	negative := [][]string{
		{"", "bad newly", "good", "unknown", "unknown"},
		{"removed", "", "good", "unknown", "unknown"},
		{"removed", "bad newly", "", "unknown", "unknown"},
		{"removed", "bad", "good", "", "unknown"},
		{"removed", "bad", "good", "unknown", ""},
	}
	progressing := [][]string{
		{"", "unknown", "good", "unknown", "unknown"},
		{"removed", "", "good", "unknown", "unknown"},
		{"removed", "unknown", "", "unknown", "unknown"},
		{"removed", "unknown", "good", "", "unknown"},
		{"removed", "unknown", "good", "unknown", ""},
	}
	neutral := [][]string{
		{"", "good", "good", "good", "good"},
		{"removed", "", "good", "good", "good"},
		{"removed", "good", "", "good", "good"},
		{"removed", "good", "good", "", "good"},
		{"removed", "good", "good", "good", ""},
	}
	for _, c := range []struct {
		kind  event.GroupKind
		types string
		table [][]string
	}{
		{resourceKind, "ResourcesApplied ResourcesHealthy DiskPressure", positive},
		{resourceKind, "ReplicaFailure Degraded Failed FailureTarget Stalled ComparisonError NotReady", negative},
		{resourceKind, "Suspended Reconciling Issuing ScalingLimited", neutral},
		{nodeKind, "EtcdIsVoter RebootScheduled", neutral},
		{resourceKind, "ResourcesProgressing", progressing},
		{nodeKind, "Ready", positive},
		{nodeKind, "MemoryPressure DiskPressure PIDPressure NetworkUnavailable KernelDeadlock FrequentKubeletRestart", negative},
	} {
		for name := range strings.FieldsSeq(c.types) {
			for i, from := range statuses {
				for j, to := range statuses {
					log, want := newLog(t), c.table[i][j]
					if want != "" {
						want = fmt.Sprintf("%s %s>%s %s", name, from, to, want)
					}
					log.Apply(withCondition(c.kind, name, from))
					if got := spelt(log.Apply(withCondition(c.kind, name, to))); got != want {
						t.Errorf("%s %s from %s to %s: got %q, want %q", c.kind, name, from, to, got, want)
					}
				}
			}
		}
	}
}

func TestANestedTypeCountsOnceAtItsWorst(t *testing.T) {
	for _, list := range []string{"parents", "listeners", "ancestors"} {
		nested := func(first, second string) string {
			return withStatus(resourceKind, fmt.Sprintf("{%s: [{conditions: [{type: Accepted, status: %q}]}, {conditions: [{type: Accepted, status: %q}]}]}", list, first, second))
		}
		log := newLog(t)
		log.Apply(nested("True", "True"))
		for _, step := range [][3]string{{"True", "False", "Accepted True>False bad newly"}, {"False", "Unknown", ""}, {"True", "Unknown", "Accepted False>Unknown unknown"}} {
			if got := spelt(log.Apply(nested(step[0], step[1]))); got != step[2] {
				t.Errorf("%s, %v: got %q", list, step, got)
			}
		}
	}
}

func TestOnlyAnUpdateOfAStatusCounts(t *testing.T) {
	log := newLog(t)
	quiet := func(what string, changes fold.Changes) {
		if got := spelt(changes); got != "" || len(changes.Outputs) != 1 {
			t.Errorf("%s gave %d outputs, and transitions %q", what, len(changes.Outputs), got)
		}
	}
	quiet("a first sighting", log.Apply(healthy("False")))
	if health := log.Output(fold.RoleObserved, resourceKey).Health; health != fold.Bad {
		t.Errorf("what was born broken is %q", health)
	}
	for _, field := range []string{"reason: New", "reason: New, message: new", `reason: New, lastTransitionTime: "2020-01-01T00:00:00Z"`} {
		quiet(field, log.Apply(strings.Replace(healthy("False"), "reason: Old", field, 1)))
	}
	quiet("a replacement", log.Apply(strings.Replace(healthy("True"), "u1", "u2", 1)))
	quiet("a deletion", log.Delete(resourceKey))
}

func TestAHeartbeatMakesNoEvent(t *testing.T) {
	log := newLog(t)
	log.Apply(healthy("True"))
	beat := log.Change(strings.Replace(healthy("True"), "reason:", "lastHeartbeatTime: now, lastUpdateTime: now, reason:", 1))
	if !log.Engine.Holds(&beat) {
		t.Errorf("%s counts as a change", beat.Object)
	}
}

func TestAChangeThatASnapshotFindsCounts(t *testing.T) {
	for status, want := range map[string]string{"False": "ResourcesHealthy True>False bad newly", absent: "ResourcesHealthy True>absent removed"} {
		log := newLog(t)
		log.Apply(healthy("True"))
		log.SetKind(resourceKind, event.Unknown)
		log.Restart()
		if got := spelt(log.Apply(healthy(status))) + spelt(log.SetKind(resourceKind, event.Served)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStartingAndCeasingToObserveAKindIsQuiet(t *testing.T) {
	log, unobserved := newLog(t), event.KindState{Status: event.Served, Version: "v1"}
	log.Apply(healthy("False"))
	for _, step := range []struct {
		state    event.KindState
		manifest string
	}{{unobserved, healthy(absent)}, {observed, healthy("False")}} {
		log.SetKind(resourceKind, event.Unknown)
		change := newLog(t).Change(step.manifest)
		got := spelt(log.Append(event.Record{Op: event.OpUpsert, Change: change})) + spelt(log.SetKindState(resourceKind, step.state))
		if recorded := log.Output(fold.RoleObserved, resourceKey) != nil; got != "" || recorded != step.state.Observed {
			t.Errorf("observed is %t: recorded is %t, with transitions %q", step.state.Observed, recorded, got)
		}
	}
}

func TestOddShapes(t *testing.T) {
	const stamped = `lastTransitionTime: "2026-01-01T00:00:06Z"`
	for status, want := range map[string]string{
		"down":                            "{}",
		"{conditions: {Ready: yes}}":      "{}",
		"{conditions: [null, 1, {a: b}]}": "{}",
		"{conditions: [{type: A}]}":       `{conditions: [{type: A, status: Unknown, reason: "", message: "", ` + stamped + "}]}",
		"{conditions: [{type: A, status: false, reason: 503, message: [a], lastTransitionTime: soon}, {type: A, status: true}]}": `{conditions: [{type: A, status: "False", reason: "503", message: "", ` + stamped + "}]}",
		`{conditions: [{type: A, status: Up, reason: R, message: M, lastTransitionTime: "2020-01-01T00:00:00Z", other: 1}]}`:     `{conditions: [{type: A, status: Up, reason: R, message: M, lastTransitionTime: "2020-01-01T00:00:00Z"}]}`,
	} {
		log := newLog(t)
		log.Apply(withStatus(resourceKind, status))
		if diff := cmp.Diff(any(foldtest.Parse(t, want).Object), log.Object(fold.RoleObserved, resourceKey).Object["status"]); diff != "" {
			t.Errorf("%s:\n%s", status, diff)
		}
	}
}

func TestProperty(t *testing.T) {
	foldtest.Check(t, foldtest.Property{
		Projections: []*fold.Projection{conditions.New()},
		Kinds:       map[event.GroupKind]event.KindState{resourceKind: observed, nodeKind: observed},
		Settings: func(t *rapid.T, settings *event.Settings) {
			settings.NegativePolarity = foldtest.Pick(t, nil, []string{"Ready"})
		},
		Manifests: rapid.Custom(func(t *rapid.T) string {
			manifest := withCondition(foldtest.Pick(t, resourceKind, nodeKind), foldtest.Pick(t, "Ready", "DiskPressure"),
				foldtest.Pick(t, "True", "False", "Unknown", absent))
			return strings.Replace(manifest, "u1", foldtest.Pick(t, "u1", "u1", "u2"), 1)
		}),
	})
}
