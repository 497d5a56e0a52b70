package dnspolicy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/fold/target"
)

// nameList ends at the double space before a hint.
var nameList = regexp.MustCompile(namesFollow + `(?:[^ ]+ )+`)

// normalize removes what varies from one upstream write to the next: the order of
// the names in a message, and the order and times of a host's conditions.
func normalize(status map[string]any) {
	for _, c := range target.Objects(status["conditions"]) {
		if message, ok := c["message"].(string); ok {
			c["message"] = nameList.ReplaceAllStringFunc(message, sortNames)
		}
	}
	byHost, _ := status["recordConditions"].(map[string]any)
	for _, conditions := range byHost {
		for _, c := range target.Objects(conditions) {
			delete(c, "lastTransitionTime")
		}
		target.SortList(conditions)
	}
}

func sortNames(list string) string {
	names := strings.Split(strings.TrimSuffix(strings.TrimPrefix(list, namesFollow), " "), " ")
	slices.Sort(names)
	return listed(names)
}
