package trim

import (
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/statusfold/statusfold/internal/event"
)

// Weight is how much a change to a judged object can matter.
type Weight int

// Only a Substance can change an object's state, or what a projection reads.
const (
	Substance Weight = iota
	// Wording is a change to the words of a status' messages.
	Wording
	// Figures is a change to its times, to the numbers and ids in its messages, to
	// an autoscaler's metrics, or to where in its crash loop a container is.
	Figures
)

// crashLoop is the number of restarts from which one more is no news.
const crashLoop = 3

// Weigh compares two trimmed versions of an object.
func (t *Trimmer) Weigh(before, after []byte) Weight {
	var was, is map[string]any
	if t.digester == nil || event.Unmarshal(before, &was) != nil || event.Unmarshal(after, &is) != nil {
		return Substance
	}
	if !event.Equal(t.keep.pick(was), t.keep.pick(is)) {
		return Substance
	}
	for _, weight := range []Weight{Figures, Wording} {
		blur(was["status"], weight)
		blur(is["status"], weight)
		if event.Equal(was, is) {
			return weight
		}
	}
	return Substance
}

var figure = regexp.MustCompile(`[\w.:-]*\d[\w.:-]*`)

// blur takes out of a status, in place, what differs in changes up to that weight.
func blur(value any, weight Weight) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			blur(item, weight)
		}
	case map[string]any:
		blurCrashLoop(value)
		delete(value, "currentMetrics")
		delete(value, "currentCPUUtilizationPercentage")
		for name, field := range value {
			switch text, isText := field.(string); {
			case !isText:
				blur(field, weight)
			case wordOf(name).endsIn("transitiontime", "lastscaletime"):
				value[name] = ""
			case text == "" || !wordOf(name).endsIn("message"):
			case weight == Figures:
				value[name] = figure.ReplaceAllLiteralString(text, "0")
			default:
				value[name] = "0"
			}
		}
	}
}

// blurCrashLoop leaves of a container that keeps failing, and is not ready in between, only how it last ended.
func blurCrashLoop(container map[string]any) {
	if restarts, _ := container["restartCount"].(float64); restarts < crashLoop || container["ready"] != false {
		return
	}
	ended := objectAt(container, "state", "terminated")
	if ended == nil {
		ended = objectAt(container, "lastState", "terminated")
	}
	waiting := objectAt(container, "state", "waiting")
	if ended == nil || waiting != nil && waiting["reason"] != "CrashLoopBackOff" {
		return
	}
	container["state"] = []any{ended["exitCode"], ended["reason"]}
	delete(container, "lastState")
	delete(container, "restartCount")
	delete(container, "started")
}

// WithGeneration returns a trimmed object as it would be with another generation.
func WithGeneration(object []byte, from, to int64) []byte {
	var fields, metadata map[string]json.RawMessage
	if from == to || json.Unmarshal(object, &fields) != nil || json.Unmarshal(fields["metadata"], &metadata) != nil {
		return object
	}
	metadata["generation"] = strconv.AppendInt(nil, to, 10)
	fields["metadata"], _ = json.Marshal(metadata) // both were decoded from JSON
	object, _ = json.Marshal(fields)
	return object
}
