package fold_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/fold/target"
)

type echoed struct {
	Conditions []fold.Condition `json:"conditions"`
	Verdicts   []fold.Condition `json:"verdicts"`
}

// newEcho returns a projection that gives each team the conditions in its spec.
func newEcho() *fold.Projection {
	type input struct {
		Spec echoed `json:"spec"`
	}
	p := &fold.Projection{Name: "echo", Version: 1}
	teams := fold.Input(p, fold.InputOf[input]{Resource: event.Resource{GroupKind: teamKind}})
	fold.Status(teams, target.Status{}, fold.Assembly{}, func(_ *fold.View, t *fold.Row[input]) *fold.Result {
		return &fold.Result{Status: (*struct{})(nil), Conditions: t.Value.Spec.Conditions, Verdicts: t.Value.Spec.Verdicts}
	})
	return p
}

func withCondition(name, conditionType, status, message string) string {
	if status == "" {
		return aTeam(name, "")
	}
	return aTeam(name, fmt.Sprintf("conditions: [{type: %s, status: %q, message: %q}]", conditionType, status, message))
}

func transitions(changes fold.Changes) string {
	text := func(status *string) string {
		if status == nil {
			return "-"
		}
		return *status
	}
	var lines []string
	for _, t := range changes.Transitions {
		lines = append(lines, fmt.Sprintf("%s>%s %s %t", text(t.From), text(t.To), t.Health, t.NewlyUnhealthy))
	}
	return strings.Join(lines, ", ")
}

func TestTransitions(t *testing.T) {
	for _, c := range []struct{ conditionType, before, after, want string }{
		{"Ready", "", "False", "->False bad true"},
		{"Ready", "True", "False", "True>False bad true"},
		{"Ready", "Unknown", "False", "Unknown>False bad false"},
		{"Ready", "", "True", "->True good false"},
		{"Ready", "False", "True", "False>True good false"},
		{"Ready", "True", "Progressing", "True>Progressing unknown false"},
		{"Ready", "False", "", "False>- removed false"},
		{"Ready", "False", "False", ""},
		{"Degraded", "False", "True", "False>True bad true"},
		{"ReplicaFailure", "True", "False", "True>False good false"},
		{"ResourcesProgressing", "False", "True", "False>True unknown false"},
	} {
		log := foldtest.New(t, newEcho())
		log.SetSettings(event.Settings{Projections: []string{"echo"}, NegativePolarity: []string{"Degraded"}})
		equal(t, "", transitions(log.Apply(withCondition("red", c.conditionType, c.before, "before"))))
		log.Restart()
		equal(t, c.want, transitions(log.Apply(withCondition("red", c.conditionType, c.after, "after"))))
		equal(t, "", transitions(log.Apply(withCondition("red, uid: new", c.conditionType, c.before, ""))))
		equal(t, "", transitions(log.Delete(teamKey("red"))))
	}
}

func TestOnlyANodesPressureIsNegative(t *testing.T) {
	equal(t, fold.Bad, fold.HealthOf(event.GroupKind{Kind: "Node"}, fold.Condition{Type: "DiskPressure", Status: fold.True}, nil))
	equal(t, fold.Good, fold.HealthOf(teamKind, fold.Condition{Type: "DiskPressure", Status: fold.True}, nil))
}

func TestAComputedTypeIsNotRecordedTwice(t *testing.T) {
	for observed, want := range map[string]string{"Ready": "True>Unknown unknown false", "Seen": "True>False bad true, True>Unknown unknown false"} {
		log := foldtest.New(t, newToy("toy").Projection, newObserver(observed))
		log.Apply(aTeam("red", ""))
		equal(t, want, transitions(log.Apply(aTeam("red", "captain: ann"))))
	}
}

func written(t *testing.T, log *foldtest.Log) []fold.Condition {
	t.Helper()
	var body struct{ Status echoed }
	if err := json.Unmarshal(log.Output(fold.RoleStatus, teamKey("red")).Body, &body); err != nil {
		t.Fatal(err)
	}
	return body.Status.Conditions
}

func TestTheTimeMovesOnlyWithTheStatus(t *testing.T) {
	log := foldtest.New(t, newEcho())
	now := func() string { return log.Records[len(log.Records)-1].At.Format(time.RFC3339) }
	log.Apply(withCondition("red", "Ready", "True", "one"))
	first := now()
	log.Restart()
	log.Apply(withCondition("red", "Ready", "True", "two"))
	equal(t, first, written(t, log)[0].LastTransitionTime)
	log.Apply(withCondition("red", "Ready", "False", "two"))
	equal(t, now(), written(t, log)[0].LastTransitionTime)
	log.Apply(withCondition("red, uid: new", "Ready", "False", "two"))
	equal(t, now(), written(t, log)[0].LastTransitionTime)
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	log := foldtest.New(t, newEcho())
	log.Apply(withCondition("red", "Ready", "False", strings.Repeat("€", 11000)))
	equal(t, strings.Repeat("€", fold.MaxMessageBytes/3), written(t, log)[0].Message)
}

func TestVerdictsAndGenerationsChangeNoBody(t *testing.T) {
	log := foldtest.New(t, newEcho())
	log.Apply(aTeam("red", ""))
	const failing = "verdicts: [{type: Fit, status: 'False'}]"
	for _, step := range [][2]string{{"red", "->False bad true"}, {"red, generation: 2", ""}} {
		changes := log.Apply(aTeam(step[0], failing))
		equal(t, step[1], transitions(changes))
		out := changes.Outputs[0]
		equal(t, []any{`{"status":{}}`, false, fold.Bad}, []any{string(out.Body), out.Changed, out.Health})
	}
}

func TestPartsAreAssembledInOrder(t *testing.T) {
	log := foldtest.New(t, newToy("toy").Projection)
	log.Apply(aTeam("red", ""), aPlayer("bob", "red", 2), aPlayer("ann", "red", 3))
	object := log.Object(fold.RoleStatus, teamKey("red"))
	equal(t, "test/v1 Team red", object.GetAPIVersion()+" "+object.GetKind()+" "+object.GetName())
	equal(t, []any{int64(3), int64(2)}, object.Object["status"].(map[string]any)["scores"])
}

func TestEvidence(t *testing.T) {
	log := foldtest.New(t, newToy("toy").Projection)
	log.Apply(aTeam("red", "captain: ann"))
	seq := int64(len(log.Records))
	equal(t, fold.Evidence{Reads: []int64{seq}, Absent: []fold.Key{playerKey("ann")},
		Findings: []fold.Finding{{Key: playerKey("ann"), Problem: "it does not exist"}}}, log.Output(fold.RoleStatus, teamKey("red")).Evidence)

	for i := range 60 {
		log.Apply(aPlayer(fmt.Sprint("p", i), "red", 1))
	}
	log.Apply(aTeam("gold", "minScore: 1"))
	evidence := log.Output(fold.RoleObject, badgeKind.Key("", "gold")).Evidence
	equal(t, []int64{seq + 61, 50, 11}, []int64{evidence.Reads[0], int64(len(evidence.Reads)), int64(evidence.More)})
}

func TestTurningAProjectionOffEndsItsOutputs(t *testing.T) {
	y := newToy("toy")
	log := foldtest.New(t, y.Projection)
	log.Apply(aTeam("red", ""), aPlayer("ann", "red", 1))
	changes := log.SetSettings(event.Settings{})
	equal(t, "status red ends, part red/ann ends", versions(changes))
	equal(t, int64(0), changes.Outputs[0].Cause)
	equal(t, "status red, part red/ann", versions(log.SetSettings(foldtest.SettingsFor(y.Projection))))
}

func TestANewVersionRefoldsEveryOutput(t *testing.T) {
	p := newToy("toy").Projection
	log := foldtest.New(t, p)
	log.Apply(aTeam("red", "minScore: 1"))
	*p = *newEcho()
	p.Name = "toy"
	log.SetKindState(teamKind, event.KindState{Status: event.Served, Paths: []string{"spec"}})
	log.Restart()
	changes := log.SetVersions(map[string]int{"toy": 2})
	equal(t, "object red ends, status red", versions(changes))
	equal(t, int64(0), changes.Outputs[1].Cause)
}

func TestHolds(t *testing.T) {
	log := foldtest.New(t, newToy("toy").Projection)
	holds := func(manifest string) bool { return log.Engine.Holds(new(log.Change(manifest))) }
	log.Apply(aPlayer("ann", "red", 1), aPlayer("bob", "red", -1))
	for manifest, want := range map[string]bool{
		aPlayer("ann", "red", 1): true, aPlayer("ann, resourceVersion: '9'", "red", 1): true, aPlayer("bob", "red", -1): true,
		aPlayer("ann", "red", 2): false, aPlayer("ann, uid: new", "red", 1): false, aPlayer("cy", "red", 1): false,
	} {
		if holds(manifest) != want {
			t.Errorf("Holds(%s) is not %t", manifest, want)
		}
	}
	log.SetSettings(event.Settings{})
	equal(t, false, holds(aPlayer("bob", "red", -1)))
}

func TestRestoreRefusesADamagedOutput(t *testing.T) {
	p := newEcho()
	log := foldtest.New(t, p)
	log.Apply(aTeam("red", ""))
	state := fold.State{Seq: int64(len(log.Records)), Records: log.Records, Outputs: log.Outputs()}
	state.Outputs[0].Notes = []byte("{")
	if _, err := fold.Restore([]*fold.Projection{p}, state); err == nil || !strings.Contains(err.Error(), "Team red") {
		t.Errorf("the error is %v, want one that names the output", err)
	}
}

func TestAnInputsPathsFollowItsTags(t *testing.T) {
	type shared struct {
		Name string `json:"name"`
	}
	type input struct {
		Spec *struct {
			shared
			Items   []shared          `json:"items,omitempty"`
			Labels  map[string]string `json:"labels"`
			Raw     json.RawMessage   `json:"raw"`
			Present *struct{}         `json:"present"`
			Skipped string            `json:"-"`
		} `json:"spec"`
	}
	p := &fold.Projection{}
	fold.Input(p, fold.InputOf[input]{})
	equal(t, []string{"spec.name", "spec.items.name", "spec.labels", "spec.raw", "spec.present"}, p.Inputs[0].Paths)
}
