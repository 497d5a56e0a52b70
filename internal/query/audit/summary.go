package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/projection/firewall"
	"github.com/statusfold/statusfold/internal/projection/ingress"
)

// summary says in a line what is wrong with an output or, if nothing is, what it has.
func summary(t Target, notes fold.Notes) string {
	for _, health := range []fold.Health{fold.Bad, fold.Uncertain} {
		for _, c := range notes.Conditions {
			if c.Health == health {
				return strings.TrimSuffix(c.Type+"="+c.Status+": "+cmp.Or(c.Message, c.Reason), ": ")
			}
		}
	}
	if t.Role == fold.RoleObject {
		if made := describeGenerated(t.Projection, notes.Detail); made != "" {
			return made
		}
	}
	if len(notes.Conditions) == 1 && notes.Conditions[0].Message != "" {
		return notes.Conditions[0].Message
	}
	var holding []string
	for _, c := range notes.Conditions {
		if c.Status == fold.True {
			holding = append(holding, c.Type)
		}
	}
	return strings.Join(holding, ", ")
}

func describeGenerated(projection string, detail json.RawMessage) string {
	var state firewall.Detail
	var made ingress.Detail
	switch {
	case projection == firewall.Name && json.Unmarshal(detail, &state) == nil:
		var origins []string
		for _, networks := range state.Origins {
			for _, rules := range networks {
				for _, origin := range rules {
					origins = append(origins, origin)
				}
			}
		}
		if len(origins) == 0 {
			return "no rules"
		}
		return Plural(len(origins), "rule") + " from " + FirstFew(distinct(origins), 4)
	case projection == ingress.Name && json.Unmarshal(detail, &made) == nil:
		return "from IngressSet " + made.Set
	}
	return ""
}

// Plural counts things whose plural takes an s.
func Plural(count int, thing string) string {
	if count == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", count, thing)
}
