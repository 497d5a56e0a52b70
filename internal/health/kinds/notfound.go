package kinds

import (
	"regexp"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

func init() {
	kind.Define(kind.Spec[kind.Base]{Kinds: only(secretKind), Judge: stateless[kind.Base], NamedIn: blameNotFound})
}

var notFound = regexp.MustCompile(`(?i)\b([a-z]+)(?:\.[a-z0-9.]+)? \\?"([a-z0-9.-]+)\\?" not found` +
	`|no (PriorityClass) with name ([a-z0-9.-]+) was found`)

// missable are the kinds that a message may say are missing.
var missable = []struct {
	event.GroupKind
	namespaced bool
}{
	{configMapKind, true}, {secretKind, true}, {serviceAccountKind, true}, {claimKind, true}, {serviceKind, true},
	{volumeKind, false}, {storageClassKind, false}, {priorityClassKind, false}, {runtimeClassKind, false},
	{event.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaimTemplate"}, true},
}

const maxMissing = 10

// blameNotFound believes a message that something is not found, unless the log has it.
// That is the only way to know of a Secret, where Secrets are not observed.
func blameNotFound(b *kind.Blame, message string) {
	// A webhook's Service is not in the namespace of what it refuses, and a container's last words are no API error.
	message, _, _ = strings.Cut(state.WithoutLog(message), "failed calling webhook")
	for _, groups := range notFound.FindAllStringSubmatch(message, maxMissing) {
		resource, name := strings.ToLower(groups[1]+groups[3]), groups[2]+groups[4]
		for _, candidate := range missable {
			singular := strings.ToLower(candidate.Kind)
			if resource != singular && resource != singular+"s" && resource != singular+"es" {
				continue
			}
			key := candidate.Key("", name)
			if candidate.namespaced {
				key.Namespace = b.Namespace
			}
			if candidate.namespaced == (key.Namespace != "") && b.Get(key) == nil {
				b.Missing(key, kind.Uses)
			}
		}
	}
}
