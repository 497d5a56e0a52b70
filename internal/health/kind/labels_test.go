package kind_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/kind"
)

func TestLabelsAnswerAsAMapDoes(t *testing.T) {
	word := rapid.SampledFrom([]string{"", "a", "b", "a-b", "a/b", "app", "é"})
	sets := rapid.MapOfN(word, word, 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		set, wanted, key := sets.Draw(t, "set"), sets.Draw(t, "wanted"), word.Draw(t, "key")
		text, _ := json.Marshal(set)
		var l kind.Labels
		if err := event.Unmarshal(text, &l); err != nil || !maps.Equal(maps.Collect(l.All()), set) {
			t.Fatalf("%s gives %q: %v", text, l, err)
		}
		if own, has := set[key]; l.Get(key) != own || l.Has(key) != has {
			t.Errorf("%q is looked up wrongly in %s", key, l)
		}
		if l.Includes(kind.LabelsOf(wanted)) != labels.ValidatedSetSelector(wanted).Matches(labels.Set(set)) {
			t.Errorf("%s is matched wrongly by %v", l, wanted)
		}
		values := slices.Compact(slices.Sorted(maps.Values(set)))
		if l.String() != labels.Set(set).String() || !slices.Equal(l.Values(), values) {
			t.Errorf("%v is listed as %s, with the values %q", set, l, l.Values())
		}
	})
}
