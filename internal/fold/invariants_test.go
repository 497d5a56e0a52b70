package fold_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
)

func TestDeterministic(t *testing.T) {
	foldtest.Check(t, foldtest.Property{
		Projections: []*fold.Projection{newToy("one").Projection, newToy("two").Projection, newObserver("Ready")},
		Manifests: rapid.Custom(func(t *rapid.T) string {
			pick := func(choices ...string) string { return foldtest.Pick(t, choices...) }
			metadata := pick(", uid: a", ", uid: a, generation: 2", ", uid: b")
			if rapid.Bool().Draw(t, "a team") {
				return aTeam(pick("red", "blue")+metadata, pick("", "captain: ann", "minScore: 2", "minScore: 1, captain: bob", "minScore: wrong"))
			}
			return aPlayer(pick("ann", "bob", "cy")+metadata, pick("red", "blue"), pick("0", "1", "2", "-1", "wrong"))
		}),
		Settings: func(t *rapid.T, settings *event.Settings) {
			settings.NegativePolarity = foldtest.Pick(t, nil, []string{"Ready"})
		},
	})
}

func TestARestartDoesNotJudgeOldRecordsAgain(t *testing.T) {
	y := newToy("toy")
	for _, superseded := range [][]int64{nil, {5}} {
		log := foldtest.New(t, y.Projection)
		log.Apply(aPlayer("ann", "red", 1))
		log.SetSettings(event.Settings{})
		log.Apply(aPlayer("ann", "red", -1))
		log.SetSettings(foldtest.SettingsFor(y.Projection))
		log.Restart(superseded...)
		equal(t, "", log.Engine.Object(playerKey("ann")).Error)
		equal(t, "", versions(log.SetVersions(map[string]int{"toy": 2})))
	}
}

func TestNoVerdictFromAPartialView(t *testing.T) {
	for name, lose := range map[string]func(*foldtest.Log) fold.Changes{
		"unknown": func(l *foldtest.Log) fold.Changes { return l.SetKind(playerKind, event.Unknown) },
		"trimmed too far": func(l *foldtest.Log) fold.Changes {
			return l.SetKindState(playerKind, event.KindState{Status: event.Served, Paths: []string{"spec.team", "spec.score"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			log := foldtest.New(t, newToy("toy").Projection)
			log.Apply(aTeam("red", "captain: ann"), aTeam("blue", ""), aPlayer("ann", "red", 1), aPlayer("bob", "blue", 1))
			served := log.Engine.Kinds()[playerKind]

			equal(t, "", versions(lose(log)))
			equal(t, []string{}, log.Engine.Current())
			equal(t, playerKind, log.Engine.UnknownKinds()[0].GroupKind)
			equal(t, "", versions(log.Delete(playerKey("ann"))))
			log.Restart()
			equal(t, "", versions(log.Apply(aPlayer("bob", "blue", 0))))
			cause := int64(len(log.Records))
			equal(t, "", versions(log.Apply(aPlayer("ann", "red", 1))))

			// What came back as it was makes no version.
			changes := log.SetKindState(playerKind, served)
			equal(t, "status blue, part blue/bob", versions(changes))
			equal(t, cause, changes.Outputs[0].Cause)
			equal(t, []string{"toy"}, log.Engine.Current())
			equal(t, []fold.UnknownKind{}, log.Engine.UnknownKinds())
		})
	}
}

func TestAnUnknownKindStopsOnlyThoseWhoReadIt(t *testing.T) {
	log := foldtest.New(t, newToy("toy").Projection, newObserver("Seen"))
	log.SetKind(playerKind, event.Unknown)
	equal(t, "observed red", versions(log.Apply(aTeam("red", ""))))
	equal(t, "status red", versions(log.SetKind(playerKind, event.NotServed)))
}

func TestCostFollowsChange(t *testing.T) {
	y := newToy("toy")
	log := foldtest.New(t, y.Projection)
	log.Apply(aTeam("red", "captain: ann"), aTeam("blue", "captain: zed"), aTeam("gold", "minScore: 5"), aPlayer("ann", "red", 1))
	for i := range 20 {
		log.Apply(aPlayer(fmt.Sprint("p", i), "red", 1))
	}
	for _, step := range []struct{ name, manifest, ran, versions string }{
		{"a part changes without its whole's fold", aPlayer("p1", "red", 2), "part p1", "status red, part red/p1"},
		{"an equal row wakes nobody", manifest("Player", "p1", "team: red, score: 2, note: x"), "part p1", ""},
		{"a count changes", aPlayer("p1", "red", 0), "part p1, status red", "status red, part red/p1"},
		{"a row joins a selection", aPlayer("p2", "red", 5), "part p2, badge gold", "object gold, status red, part red/p2"},
		{"and changes within it", aPlayer("p2", "red", 6), "part p2, badge gold", "status red, part red/p2"},
		{"and leaves it", aPlayer("p2", "red", 1), "part p2, badge gold", "object gold, status red, part red/p2"},
		{"what was looked for in vain appears", aPlayer("zed", "none", 1), "part zed, status blue", "status blue, part none/zed"},
		{"a fold stops reading a row", aTeam("blue", ""), "status blue, badge blue", ""},
		{"and is no longer woken by it", aPlayer("zed", "none", 2), "part zed", "part none/zed"},
		{"a kind that nobody reads", manifest("Other", "x", ""), "", ""},
	} {
		var changes fold.Changes
		if ran := y.ran(func() { changes = log.Apply(step.manifest) }); ran != step.ran || versions(changes) != step.versions {
			t.Errorf("%s: ran %q and stored %q, want %q and %q", step.name, ran, versions(changes), step.ran, step.versions)
		}
	}
	log.Restart()
	equal(t, "", y.ran(func() {
		log.SetKind(playerKind, event.Unknown)
		equal(t, "", versions(log.SetKind(playerKind, event.Served)))
	}))
}

func TestOneBadObjectHurtsOnlyItself(t *testing.T) {
	for cause, spoil := range map[string]func(*foldtest.Log) fold.Changes{
		"the score is negative":             func(l *foldtest.Log) fold.Changes { return l.Apply(aPlayer("ann", "blue", -1)) },
		"spec.score must be a whole number": func(l *foldtest.Log) fold.Changes { return l.Apply(aPlayer("ann", "blue", "high")) },
		"too large":                         func(l *foldtest.Log) fold.Changes { return l.Stub(playerKey("ann"), "") },
	} {
		t.Run(cause, func(t *testing.T) {
			log := foldtest.New(t, newToy("toy").Projection)
			log.Apply(aTeam("red", "captain: ann"), aPlayer("ann", "red", 1))
			good := int64(len(log.Records))
			for range 2 {
				equal(t, "", versions(spoil(log)))
				if rec := log.Records[len(log.Records)-1]; !strings.Contains(rec.Error, cause) || rec.LastGood != good {
					t.Errorf("the record has error %q and last good %d, want %d", rec.Error, rec.LastGood, good)
				}
				log.Restart()
			}
			equal(t, "status red, part red/bob", versions(log.Apply(aPlayer("bob", "red", 2))))

			// A namesake inherits nothing. It exists all the same, so the team keeps its captain.
			equal(t, "hold ann, status red, part red/ann ends", versions(log.Stub(playerKey("ann"), "another")))
			equal(t, fold.Good, log.Output(fold.RoleStatus, teamKey("red")).Health)
		})
	}
}

// BenchmarkOnePartOfMany shows that a part's cost does not grow with its whole.
func BenchmarkOnePartOfMany(b *testing.B) {
	for _, parts := range []int{20, 2000} {
		b.Run(fmt.Sprint(parts), func(b *testing.B) {
			y := newToy("toy")
			log := foldtest.New(b, y.Projection)
			log.Apply(aTeam("red", ""))
			for i := range parts {
				log.Apply(aPlayer(fmt.Sprint("p", i), "red", 1))
			}
			flips := [2]event.Change{log.Change(aPlayer("p0", "red", 0)), log.Change(aPlayer("p0", "red", 1))}
			for seq := int64(len(log.Records)) + 1; b.Loop(); seq++ {
				y.runs = y.runs[:0]
				log.Engine.Apply(&event.Record{Seq: seq, At: foldtest.Start, Op: event.OpUpsert, Change: flips[seq%2]})
			}
		})
	}
}
