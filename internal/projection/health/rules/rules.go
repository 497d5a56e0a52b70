// Package rules judges an object by what it says of itself: by a HealthRule, or by the conventions of controllers.
package rules

import (
	"encoding/json"
	"strings"
	"time"
	"unicode"

	kjson "sigs.k8s.io/json"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/state"
)

const maxMessageBytes = 2048

// Result is a verdict, whose State is empty for an object with nothing to judge.
type Result struct {
	state.Verdict
	// Overdue, if not empty, is the state that the object takes once it has been like this for too long.
	Overdue state.State
	// Since is when it began to be like this, if its own timestamps say.
	Since time.Time
}

// Judge applies the kind's built-in rule, and where that does not decide, the general one.
// negative lists further condition types for which False is healthy.
func Judge(kind event.GroupKind, object json.RawMessage, negative []string) Result {
	return General(kind, object, negative)
}

// General applies the general rule alone.
func General(kind event.GroupKind, object json.RawMessage, negative []string) Result {
	var o struct {
		Status *struct{ Conditions []fold.Condition }
	}
	if err := json.Unmarshal(object, &o); err != nil {
		return unreadable(err)
	}
	if o.Status == nil {
		if !strings.Contains(kind.Group, ".") || strings.HasSuffix(kind.Group, ".k8s.io") {
			return Result{}
		}
		result := verdict(state.Progressing, "NoStatus", "its controller has not reported on it")
		result.Overdue = state.Unknown
		return result
	}
	for _, c := range o.Status.Conditions {
		if fold.HealthOf(kind, c.Type, c.Status, negative) == fold.Bad && (c.Type == "Ready" || c.Type == "Available") {
			return verdict(state.Degraded, c.Reason, c.Message)
		}
	}
	if c := fold.Find(o.Status.Conditions, "Ready"); c != nil && c.Status == fold.True {
		return verdict(state.Healthy, c.Reason, c.Message)
	}
	return verdict(state.Unknown, "NoRule", "no rule can read its status")
}

type fields map[string]any

func decode(object json.RawMessage) (fields, error) {
	var decoded map[string]any
	err := kjson.UnmarshalCaseSensitivePreserveInts(object, &decoded)
	return decoded, err
}

func unreadable(err error) Result { return verdict(state.Unknown, "Unreadable", err.Error()) }

func verdict(s state.State, reason, message string) Result {
	if reason = oneWord(reason); reason == "" {
		reason = oneWord(string(s))
	}
	return Result{Verdict: state.Verdict{State: s, Reason: reason, Message: event.Cut(event.CleanText(message), maxMessageBytes)}}
}

func oneWord(text string) string {
	var word strings.Builder
	for _, part := range strings.FieldsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		word.WriteString(strings.ToUpper(part[:1]) + part[1:])
	}
	return word.String()
}
