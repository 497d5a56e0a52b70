package fold_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/target"
)

var (
	teamKind   = event.GroupKind{Group: "test", Kind: "Team"}
	playerKind = event.GroupKind{Group: "test", Kind: "Player"}
	badgeKind  = event.GroupKind{Group: "test", Kind: "Badge"}
)

type team struct {
	Spec struct {
		Captain  string `json:"captain"`
		MinScore int    `json:"minScore"`
	} `json:"spec"`
}

type player struct {
	Spec struct {
		Team  string `json:"team"`
		Score int    `json:"score"`
		// Note is read by no fold.
		Note string `json:"note"`
	} `json:"spec"`
}

// toy is a projection with every kind of table and read. It notes each run of its folds.
//
// A team's status has a part for each player, and is Ready if its captain exists and no player scores 0.
// A team with a minScore gets a Badge that lists the players, of any team, who reach it.
type toy struct {
	*fold.Projection
	runs []string
}

func newToy(name string) *toy {
	y := &toy{Projection: &fold.Projection{Name: name, Version: 1}}
	teams := fold.Input(y.Projection, fold.InputOf[team]{Resource: event.Resource{GroupKind: teamKind}})
	players := fold.Input(y.Projection, fold.InputOf[player]{Resource: event.Resource{GroupKind: playerKind}, Check: func(p *player) error {
		if p.Spec.Score < 0 {
			return errors.New("the score is negative")
		}
		return nil
	}})

	scores := fold.Parts("scores", players, func(_ *fold.View, p *fold.Row[player]) []fold.Item[int] {
		y.runs = append(y.runs, "part "+p.Name)
		if p.Unread {
			return nil
		}
		return []fold.Item[int]{{Key: teamKey(p.Value.Spec.Team), Part: p.Name, Value: p.Value.Spec.Score}}
	})
	scoreless := scores.Index(func(s *fold.Row[int]) []string {
		if s.Value > 0 {
			return nil
		}
		return []string{s.Name}
	})
	fold.Status(teams, target.Status{}, scores.Into("scores"), func(v *fold.View, t *fold.Row[team]) *fold.Result {
		y.runs = append(y.runs, "status "+t.Name)
		ready := fold.Condition{Type: "Ready", Status: fold.True}
		if captain := t.Value.Spec.Captain; captain != "" && players.Get(v, playerKey(captain)) == nil {
			v.Blame(playerKey(captain), "it does not exist")
			ready.Status = fold.Unknown
		} else if count := scoreless.Count(v, t.Name); count > 0 {
			ready.Status, ready.Message = fold.False, fmt.Sprint(count, " without a score")
		}
		return &fold.Result{Conditions: []fold.Condition{ready}}
	}, scoreless)
	fold.Generate(teams, target.Generator{}, func(v *fold.View, t *fold.Row[team]) []fold.Generated {
		y.runs = append(y.runs, "badge "+t.Name)
		if t.Value.Spec.MinScore == 0 {
			return nil
		}
		names := []string{}
		for _, p := range players.Select(v, func(p *fold.Row[player]) bool { return p.Value.Spec.Score >= t.Value.Spec.MinScore }) {
			names = append(names, p.Name)
		}
		return []fold.Generated{{Key: badgeKind.Key("", t.Name), Version: "v1", Spec: names}}
	})
	fold.Hold(players, func(_ *fold.View, p *fold.Row[player]) (fold.Key, string) {
		if !p.Unread {
			return p.Key, ""
		}
		return p.Key, p.Error
	})
	return y
}

// ran returns the folds that ran during a step.
func (y *toy) ran(step func()) string {
	y.runs = nil
	step()
	return strings.Join(y.runs, ", ")
}

// newObserver returns a projection that reads every kind, and gives each object a condition of that type.
func newObserver(conditionType string) *fold.Projection {
	p := &fold.Projection{Name: "observer", Version: 1}
	fold.Observe(fold.Chosen(p, func(*fold.View, event.GroupKind) bool { return true }), func(v *fold.View, object *fold.Row[json.RawMessage]) *fold.Result {
		if !v.Kind(object.GroupKind).Known() {
			if previous := v.Previous(); previous != nil {
				return &fold.Result{Conditions: previous}
			}
			return nil
		}
		status := fold.True
		if strings.Contains(string(object.Value), `"captain"`) {
			status = fold.False
		}
		return &fold.Result{Conditions: []fold.Condition{{Type: conditionType, Status: status}}}
	})
	return p
}

func teamKey(name string) fold.Key   { return teamKind.Key("", name) }
func playerKey(name string) fold.Key { return playerKind.Key("", name) }

// manifest takes a name, which further metadata may follow.
func manifest(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: test/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func aTeam(name, spec string) string { return manifest("Team", name, spec) }

func aPlayer(name, team string, score any) string {
	return manifest("Player", name, fmt.Sprintf("team: %s, score: %v", team, score))
}

// versions has "role name[/part]" for each output, and "ends" where it does.
func versions(changes fold.Changes) string {
	var lines []string
	for _, out := range changes.Outputs {
		line := strings.TrimSuffix(fmt.Sprintf("%s %s/%s", out.Role, out.Name, out.Part), "/")
		if out.Body == nil {
			line += " ends"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, ", ")
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
