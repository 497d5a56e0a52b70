package ranking

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/diff"
)

// naming is how plainly a root's message points at a change.
type naming int

const (
	unnamed naming = iota
	// byField is the field's name, or Kubernetes' word for its failure.
	byField
	// byValue is a value, a variable or key, or the object itself.
	byValue
)

func (f *Failure) said() string {
	return strings.ToLower(f.Reason + " " + f.Message + "\n" + strings.Join(f.Log, "\n"))
}

// sign ties a field, written as Kind.path, to the words in which its failure shows.
type sign struct{ field, words *regexp.Regexp }

func newSign(field, words string) sign {
	return sign{field: regexp.MustCompile(field), words: regexp.MustCompile(words)}
}

var signs = []sign{
	newSign(`memory|^LimitRange`, `oomkilled|outofmemory|out of memory`),
	newSign(`replicas|resources|\.hard|^ResourceQuota|^LimitRange`, `quota|insufficient|too many pods`),
	newSign(`spec\.replicas`, `anti-affinity|free ports|multi-attach|topology spread|persistent volumes? `),
	newSign(`selector|labels`, `noendpoints|selector`),
	newSign(`tolerations|taints`, `taint`),
	newSign(`nodeSelector|^Node\.metadata\.labels`, `affinity|selector`),
	newSign(`^Node\.spec\.unschedulable`, `cordon|were unschedulable`),
	newSign(`command|args`, `starterror|runcontainererror|executable|with 12[67]|unknown (flag|option)|unrecognized`),
	newSign(`securityContext|pod-security`, `podsecurity|permission denied|read-only file|not permitted`),
	newSign(`^NetworkPolicy|dnsPolicy|dnsConfig`, `timed? ?out|unreachable|no such host|resolv|resolution|eai_again`),
	newSign(`automountServiceAccountToken`, `serviceaccount/token|in-?cluster config`),
	newSign(`spec\.replicas`, `too many (connections|clients)|connection slots|max number of clients`),
	newSign(`^(Cluster)?Role|serviceAccount`, `forbidden|cannot (get|list|watch|create|update)`),
}

func (f *Failure) signs(key event.Key, path string) bool {
	said := f.said()
	return slices.ContainsFunc(signs, func(s sign) bool {
		return s.field.MatchString(key.Kind+"."+path) && s.words.MatchString(said)
	})
}

var (
	listItem = regexp.MustCompile(`(\w*)\[([^\]]*)\]`)
	// commonField is in so many paths, or so many messages, that it points at nothing.
	commonField = regexp.MustCompile(`^(spec|template|jobTemplate|metadata|(initC|c)ontainers|name|data|value|type|` +
		`key|status|replicas)$`)
)

// naming says how plainly the root's message points at one changed field.
func (f *Failure) naming(key event.Key, change diff.Change) naming {
	said := f.said()
	values := slices.Concat(keysIn(change.Path), scalars(change.From), scalars(change.To))
	for _, value := range append(values, hostsIn(values)...) {
		// An application's name is in its labels, and in every message about its Pods.
		if value != key.Name && hasWord(said, strings.ToLower(value)) {
			return byValue
		}
	}
	unspaced := strings.ReplaceAll(said, " ", "")
	for field := range strings.SplitSeq(listItem.ReplaceAllString(change.Path, "$1"), ".") {
		word := strings.TrimSuffix(strings.ToLower(field), "s")
		if len(word) > 2 && !commonField.MatchString(field) && strings.Contains(unspaced, word) {
			return byField
		}
	}
	if f.signs(key, change.Path) {
		return byField
	}
	return unnamed
}

// objectNaming says how plainly the root's message points at an object, as in "exceeded quota: pods".
func (f *Failure) objectNaming(key event.Key) naming {
	said, kind := f.said(), strings.ToLower(strings.TrimPrefix(key.Kind, "Resource"))
	if !isWorkload(key) && !isPod(key) && hasWord(said, key.Name) && strings.Contains(said, kind) {
		return byValue
	}
	if f.signs(key, "") {
		return byField
	}
	return unnamed
}

// keysIn returns the variables, labels and ConfigMap keys in a path. A container's name is in every message.
func keysIn(path string) []string {
	var keys []string
	for _, item := range listItem.FindAllStringSubmatch(path, -1) {
		if !strings.HasSuffix(item[1], "ontainers") {
			keys = append(keys, item[2])
		}
	}
	if entry, isData := strings.CutPrefix(path, "data."); isData {
		keys = append(keys, entry)
	}
	return keys
}

// hostsIn returns the host and port of each URL, which is all that a client's error may have of it.
func hostsIn(values []string) []string {
	var hosts []string
	for _, value := range values {
		if address, err := url.Parse(value); err == nil && address.Host != "" {
			hosts = append(hosts, address.Host)
		}
	}
	return hosts
}

// scalars returns the strings and numbers in decoded JSON.
func scalars(value any) []string {
	var found []string
	switch value := value.(type) {
	case nil, bool:
	case []any:
		for _, item := range value {
			found = append(found, scalars(item)...)
		}
	case map[string]any:
		for _, item := range value {
			found = append(found, scalars(item)...)
		}
	default:
		found = append(found, fmt.Sprint(value))
	}
	return found
}

// everyday is values that any message may have by chance.
var everyday = []string{"true", "false", "error", "info", "warn", "debug", "tcp", "http", "https", "none",
	"always", "default", "main", "app"}

// hasWord reports whether text has the word, and not only as a part of a longer one.
func hasWord(text, word string) bool {
	if len(word) < 3 || slices.Contains(everyday, word) {
		return false
	}
	isWordByte := func(i int) bool {
		return 0 <= i && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	for from := 0; ; from++ {
		offset := strings.Index(text[from:], word)
		if offset < 0 {
			return false
		}
		from += offset
		if !isWordByte(from-1) && !isWordByte(from+len(word)) {
			return true
		}
	}
}

// Weight says how telling a changed field is: most if the root's message names it, then if it
// can reach the failure, and least for a label or an annotation.
func (f *Failure) Weight(key event.Key, change diff.Change) (weight int) {
	if f.reaches(key, change.Path, f.stage()) {
		weight = 2 + 2*int(f.naming(key, change))
	}
	if !strings.Contains(change.Path, "metadata.") {
		weight++
	}
	return weight
}
