package web

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/query/audit"
)

// link is a relative address.
type link struct {
	Name  string
	Query url.Values
}

func to(page string, pairs ...any) link { return link{Name: page}.With(pairs...) }

// With sets parameters, given as names and values. An empty value removes one.
func (l link) With(pairs ...any) link {
	query := url.Values{}
	maps.Copy(query, l.Query)
	for i := 0; i+1 < len(pairs); i += 2 {
		name, value := fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1])
		if t, ok := pairs[i+1].(time.Time); ok {
			value = exactTime(t)
		}
		if query.Set(name, value); value == "" {
			query.Del(name)
		}
	}
	return link{l.Name, query}
}

func (l link) String() string {
	if l.Name == "overview" {
		return "./" + l.parameters()
	}
	return "./" + l.Name + l.parameters() // without the dot, templates take a time's colon for a scheme's
}

// API is the address of the same data as JSON.
func (l link) API() string { return "." + apiPrefix + l.Name + l.parameters() }

func (l link) parameters() string {
	if len(l.Query) == 0 {
		return ""
	}
	// A colon may stand in a query, and times are easier to read with it.
	return "?" + strings.ReplaceAll(l.Query.Encode(), "%3A", ":")
}

// exactTime keeps all of Postgres's microseconds: a rounded time could fall before the change that it names.
func exactTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func objectLink(o audit.Object) link {
	return to("object", "cluster", o.Cluster, "kind", o.Key().GroupKind, "namespace", o.Namespace, "name", o.Name)
}

func targetLink(t audit.Target) link { return objectLink(t.Object).With("projection", t.Projection) }

func eventLink(cluster string, seq int64) link { return to("event", "cluster", cluster, "seq", seq) }
