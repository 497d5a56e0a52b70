package fold_test

import (
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/fold/target"
)

const unlucky = 13

// buggy counts a team's players, and panics in one place over a player with the unlucky score.
func buggy(place string) *fold.Projection {
	trip := func(here string, p *player) bool {
		if here == place && p.Spec.Score == unlucky {
			panic("a bug")
		}
		return true
	}
	p := &fold.Projection{Name: "buggy", Version: 1}
	teams := fold.Input(p, fold.InputOf[team]{Resource: event.Resource{GroupKind: teamKind}})
	byTeam := fold.Input(p, fold.InputOf[player]{Resource: event.Resource{GroupKind: playerKind},
		Check: func(p *player) error { trip("check", p); return nil },
	}).Index(func(p *fold.Row[player]) []string { trip("index", &p.Value); return []string{p.Value.Spec.Team} })
	fold.Status(teams, target.Status{}, fold.Assembly{}, func(v *fold.View, t *fold.Row[team]) *fold.Result {
		total := 0
		for _, p := range byTeam.Select(v, t.Name, func(p *fold.Row[player]) bool { return trip("select", &p.Value) }) {
			trip("fold", &p.Value)
			total += p.Value.Spec.Score
		}
		return &fold.Result{Status: map[string]int{"total": total}}
	})
	return p
}

func TestAVersionThatTripsABugIsRecordedAsInvalid(t *testing.T) {
	for _, place := range []string{"check", "index", "select", "fold"} {
		t.Run(place, func(t *testing.T) {
			log := foldtest.New(t, buggy(place))
			log.AllowFaults = true
			log.Apply(aTeam("red", ""), aPlayer("ann", "red", 1))
			equal(t, "", versions(log.Apply(aPlayer("ann", "red", unlucky))))
			if last := log.Records[len(log.Records)-1]; !strings.Contains(last.Error, "a bug") || last.LastGood != last.Seq-1 {
				t.Errorf("the record has error %q and last good version %d", last.Error, last.LastGood)
			}

			log.Restart()
			log.Apply(aPlayer("bob", "red", 2))
			equal(t, `{"status":{"total":3}}`, string(log.Output(fold.RoleStatus, teamKey("red")).Body))
			equal(t, []string{"buggy"}, log.Engine.Current())
		})
	}
}

func TestABugThatNoObjectAnswersForStopsTheWritesAndIsRecorded(t *testing.T) {
	for _, restart := range []bool{false, true} {
		log := foldtest.New(t, buggy("fold"))
		log.AllowFaults = true
		log.SetKind(playerKind, event.Unknown)
		log.Apply(aTeam("red", ""), aTeam("blue", ""), aPlayer("ann", "red", unlucky))
		equal(t, "hold , status blue", versions(log.SetKind(playerKind, event.Served)))
		equal(t, `{"hold":"this is a bug in statusfold: projection buggy failed on Team red, in table status of Team.test: a bug"}`, string(log.Outputs()[0].Notes))
		if restart {
			log.Restart()
		}
		equal(t, []string{}, log.Engine.Current())
		equal(t, "hold  ends, status red", versions(log.Apply(aPlayer("ann", "red", 2))))
		equal(t, []string{"buggy"}, log.Engine.Current())
	}
}
