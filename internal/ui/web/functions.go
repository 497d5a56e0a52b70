package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"sigs.k8s.io/yaml"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/query/audit"
)

var functions = template.FuncMap{
	"to": to, "objectLink": objectLink, "targetLink": targetLink, "eventLink": eventLink,
	"transitionLink": transitionLink, "objectOf": audit.ObjectOf, "asset": asset,
	"health": func(health any) look { return healthLook(fold.Health(fmt.Sprint(health))) }, "sync": syncLook,
	"exact": exactTime, "stamp": audit.FormatTime, "age": audit.Age, "zone": func() string { return time.Now().Format("MST") },
	"number": number, "plural": audit.Plural, "add": func(a, b int) int { return a + b },
	"join": strings.Join, "diff": diff, "brief": brief, "yaml": asYAML,
}

// look is how a state is shown: a class for its colour, an icon, and a word.
type look struct{ Class, Icon, Word string }

// Saying replaces the word.
func (l look) Saying(word string) look { return look{l.Class, l.Icon, word} }

func healthLook(health fold.Health) look {
	switch health {
	case fold.Good:
		return look{"good", "good", "Healthy"}
	case fold.Bad:
		return look{"bad", "bad", "Unhealthy"}
	case fold.Uncertain:
		return look{"unknown", "unknown", "Unknown"}
	case fold.Removed:
		return look{"plain", "none", "Removed"}
	}
	return look{"plain", "none", "No verdict"}
}

// syncLook has no word for the states that need no attention.
func syncLook(sync string) look {
	return map[string]look{
		"drifted":   {"drift", "drifted", "Drifted"},
		"contested": {"unknown", "contested", "Contested"},
		"failed":    {"bad", "alert", "Write failed"},
	}[sync]
}

func transitionLink(t event.Transition) link {
	return objectLink(audit.Object{Cluster: t.Cluster, APIGroup: t.APIGroup, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name}).
		With("at", t.At, "condition", t.Type)
}

// asset gives a static file an address that changes with its content.
func asset(name string) (string, error) {
	content, err := files.ReadFile("static/" + name)
	sum := sha256.Sum256(content)
	return fmt.Sprintf("static/%s?v=%x", name, sum[:6]), err
}

func number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// brief keeps a message of up to 32 KiB from filling a list.
func brief(text string) string { return shorten(text, 240) }

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// asYAML leaves a document that is too large to read to the JSON route.
func asYAML(document json.RawMessage) (string, error) {
	const limit = 64 << 10
	if len(document) > limit {
		return fmt.Sprintf("# %s bytes are too many to show here. This page's JSON has them all.", number(len(document))), nil
	}
	text, err := yaml.JSONToYAML(document)
	return cmp.Or(string(bytes.TrimSpace(text)), "{}"), err
}

type diffLine struct{ Path, From, To string }

// diff spells the first few changes, and counts the rest.
func diff(changes []audit.FieldChange) []diffLine {
	const limit = 100
	var lines []diffLine
	for _, change := range changes[:min(len(changes), limit)] {
		from, to := change.Values()
		lines = append(lines, diffLine{change.Path, from, to})
	}
	if len(changes) > limit {
		lines = append(lines, diffLine{Path: fmt.Sprintf("and %d more, in this page's JSON", len(changes)-limit)})
	}
	return lines
}
