package fold

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
)

// Module is what a projection tells the programs around the engine, so that none needs to know it by name.
// Every field is optional. What it writes, and how, is declared with its tables: see [Status] and [Generate].
type Module struct {
	// Settings become flags of the watcher and of `plan`, and are logged.
	Settings []Setting
	// ObservedPaths are the fields that it reads of each kind named in --conditions.
	ObservedPaths []string
	// Healthy has the healthy status, True or False, of each of its own condition types.
	Healthy map[string]string
	// Failing reports whether a condition fails `plan --check`. Without it, Accepted=False
	// does, and Ready=False for a reason other than Pending.
	Failing func(Condition) bool
	// Admit stands in for the API server's validation in `plan`. It is asked about the manifests
	// whose status the projection computes, and about the members of its [target.Set]s.
	Admit func(*unstructured.Unstructured) error
	// Summary says in a line what a generated object has, from its [Result.Detail].
	Summary func(detail json.RawMessage) string
	// Spell shortens a value of its own for a diff. It returns "" for any other.
	Spell func(value map[string]any) string
	// Parts tells `why` how to speak of an output's parts.
	Parts PartWords
	// Impact adds to what `plan --live` reports.
	Impact Impact
}

// Setting is a text that a projection takes from a flag.
type Setting struct {
	// Key is its name in the log.
	Key                  string
	Flag, Default, Usage string
	// Check rejects a bad value. It may be nil.
	Check func(string) error
}

// In returns the setting's value.
func (s Setting) In(settings event.Settings) string { return cmp.Or(settings.Own[s.Key], s.Default) }

// PartWords describes the parts of a projection's outputs.
type PartWords struct {
	// Failing sums up those that blame an input. It returns "" if the inputs, which cover the first few, say it all.
	Failing func(names []string, covered int) string
	// StateField has a part's state, and GoodState is its value when all is well.
	// With them, `why` tells a part that was repaired from one that went away.
	StateField, GoodState string
	// WorstState is that of the parts to name first.
	WorstState string
	// OffField is true in the [Result.Detail] of an output that has no parts because it is switched off.
	OffField string
}

// Impact sums up how far a change would go.
type Impact struct {
	// Field lists the lines in JSON.
	Field string
	// Of takes the objects that were given, and the projection's outputs without and with them.
	Of func(given []Key, before, after iter.Seq[Output]) ([]fmt.Stringer, error)
}

// Fails reports whether one of the projection's conditions fails `plan --check`.
func (p *Projection) Fails(c Condition) bool {
	if p.Failing != nil {
		return p.Failing(c)
	}
	return c.Status == False && (c.Type == "Accepted" || c.Type == "Ready" && c.Reason != "Pending")
}

// HealthOf judges a status by --negative-polarity, then by the projection's own word, and then by convention.
func (p *Projection) HealthOf(kind event.GroupKind, c Condition, negative []string) Health {
	healthy, own := p.Healthy[c.Type]
	switch {
	case !own || slices.Contains(negative, c.Type):
		return HealthOf(kind, c, negative)
	case c.Status == healthy:
		return Good
	case c.Status == True || c.Status == False:
		return Bad
	}
	return Uncertain
}

// Writes reports whether the projection has anything for the writer.
func (p *Projection) Writes() bool { return len(p.Statuses)+len(p.Generators) > 0 }

// Describes reports whether the projection computes the status of one of its input kinds.
func (p *Projection) Describes(kind event.GroupKind) bool {
	return slices.ContainsFunc(p.Statuses, func(s StatusTarget) bool { return s.Resource.GroupKind == kind })
}

// MayRead reports whether a kind can matter to the projection.
func (p *Projection) MayRead(kind event.GroupKind) bool {
	return slices.ContainsFunc(p.tables, func(def *tableDef) bool { return def.choices != nil }) ||
		slices.ContainsFunc(p.Inputs, func(source *Source) bool { return source.GroupKind == kind })
}
