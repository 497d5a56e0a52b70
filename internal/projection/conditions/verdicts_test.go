package conditions_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/projection/conditions"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// applyExample applies the documents of an example whose kinds are read, after one replacement in its text.
func applyExample(t *testing.T, log *foldtest.Log, file, from, to string) (transitions []fold.Transition) {
	text, err := os.ReadFile(repo.Root(t, "examples", file))
	if err != nil || !strings.Contains(string(text), from) {
		t.Fatalf("%s has no %q: %v", file, from, err)
	}
	for document := range strings.SplitSeq(strings.ReplaceAll(string(text), from, to), "\n---\n") {
		transitions = append(transitions, log.Apply(document).Transitions...)
	}
	return transitions
}

func TestVerdictsMakeTransitionsAndAreNotWritten(t *testing.T) {
	for _, c := range []struct {
		verdict, file, from, to string
		there, back             []string
	}{
		{"Synchronized", "firewall.yaml", "order: 20", "order: 10",
			[]string{"web True>False bad", "worker-1 True>False bad", "worker-2 True>False bad"},
			[]string{"web False>True good", "worker-1 False>True good", "worker-2 False>True good"}},
		{"Compliant", "placement.yaml", "compliant: NonCompliant", "compliant: Compliant",
			[]string{"etcd-encryption False>True good"}, []string{"etcd-encryption True>False bad"}},
		{"Compliant", "placement.yaml", "compliant: NonCompliant", "compliant: Pending",
			[]string{"etcd-encryption False>Unknown unknown"}, []string{"etcd-encryption Unknown>False bad"}},
		{"RecordsReady", "dns.yaml", `status: "False"`, `status: "True"`, []string{"api False>True good"}, []string{"api True>False bad"}},
	} {
		t.Run(c.verdict+" after "+c.to, func(t *testing.T) {
			log := foldtest.New(t, projection.All()...)
			applyExample(t, log, c.file, "", "")
			for _, step := range []struct {
				to   string
				want []string
			}{{c.to, c.there}, {c.from, c.back}} {
				var got []string
				for _, tr := range applyExample(t, log, c.file, c.from, step.to) {
					if tr.Type == c.verdict {
						got = append(got, fmt.Sprintf("%s %s>%s %s", tr.Key.Name, *tr.From, *tr.To, tr.Health))
					}
				}
				slices.Sort(got)
				if diff := cmp.Diff(step.want, got); diff != "" {
					t.Error(diff)
				}
			}
			for _, out := range log.Outputs() {
				if strings.Contains(string(out.Body), `"type":"`+c.verdict+`"`) {
					t.Errorf("%s would be written to %s", c.verdict, out.Key)
				}
			}
		})
	}
}

func TestAComputedTypeIsRecordedFromTheOutputAlone(t *testing.T) {
	kind := event.GroupKind{Group: "kuadrant.io", Kind: "DNSPolicy"}
	log := foldtest.New(t, projection.All()...)
	state := log.Engine.Kinds()[kind]
	state.Observed, state.Paths = true, slices.Concat(state.Paths, conditions.Paths)
	log.SetKindState(kind, state)
	policy := func(status string) string {
		return withStatus(kind, fmt.Sprintf("{conditions: [{type: Accepted, status: %[1]q}, {type: Theirs, status: %[1]q}]}", status))
	}
	log.Apply(policy("True"))
	if got, want := spelt(log.Apply(policy("False"))), "Theirs True>False bad newly"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
