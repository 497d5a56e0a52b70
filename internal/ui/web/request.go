package web

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/query/audit"
)

const (
	maxQueryBytes = 4096
	pageSize      = 50
	maxPage       = 100_000
)

// request is one question, and a snapshot of the database to answer it from.
type request struct {
	*audit.Reader
	query    url.Values
	clusters []audit.Cluster
	// now is the database's clock, as are the watermarks' ages.
	now time.Time
}

// parseQuery leaves out empty fields, which forms send.
func parseQuery(raw string) (url.Values, error) {
	if len(raw) > maxQueryBytes {
		return nil, badInput("the address has more than %d bytes of parameters", maxQueryBytes)
	}
	given, err := url.ParseQuery(raw)
	if err != nil {
		return nil, badInput("the address is damaged: %w", err)
	}
	query := url.Values{}
	for name := range given {
		value := strings.TrimSpace(given.Get(name))
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return nil, badInput("the parameter %q is not text", name)
		}
		if value != "" {
			query.Set(name, value)
		}
	}
	return query, nil
}

func newRequest(ctx context.Context, db store.Querier, query url.Values) (r *request, err error) {
	r = &request{Reader: audit.New(db), query: query, now: time.Now()}
	if r.clusters, err = r.Clusters(ctx, ""); len(r.clusters) > 0 {
		r.now = r.clusters[0].Now.Local()
	}
	return r, err
}

// cluster returns the one that the address names, which it need not do if there is only one.
func (r *request) cluster() (*audit.Cluster, error) {
	name := r.query.Get("cluster")
	switch at := slices.IndexFunc(r.clusters, func(c audit.Cluster) bool { return c.Name == name }); {
	case at >= 0:
		return &r.clusters[at], nil
	case name != "":
		return nil, notFound("the database has no cluster %q", name)
	case len(r.clusters) == 1:
		return &r.clusters[0], nil
	}
	return nil, badInput("the address names no cluster")
}

// scope reads the parameters that narrow a list.
func (r *request) scope(ctx context.Context) (audit.Scope, error) {
	scope := audit.Scope{Cluster: r.query.Get("cluster"), Namespace: r.query.Get("namespace"), Name: r.query.Get("name")}
	if scope.Cluster != "" {
		if _, err := r.cluster(); err != nil {
			return scope, err
		}
	}
	text := r.query.Get("kind")
	if text == "" {
		return scope, nil
	}
	// Links spell a kind in full, and people as kubectl does.
	if kind, group, _ := strings.Cut(text, "."); strings.Contains(group, ".") && kind != strings.ToLower(kind) {
		scope.Kinds = []event.GroupKind{{Group: group, Kind: kind}}
		return scope, nil
	}
	kinds, err := r.Kinds(ctx, scope.Cluster)
	if err != nil {
		return scope, err
	}
	kind, err := kinds.Resolve(text)
	scope.Kinds = []event.GroupKind{kind.GroupKind}
	return scope, err
}

// time returns the zero time for a parameter that is absent.
func (r *request) time(name string) (time.Time, error) {
	text := r.query.Get(name)
	if text == "" {
		return time.Time{}, nil
	}
	t, err := audit.ParseTime(text, r.now)
	if err != nil {
		// The plus of an offset arrives as a space, unless whoever typed the address escaped it.
		if t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)); err == nil {
			return t, nil
		}
		return t, badInput("%s: %w", name, err)
	}
	return t, nil
}

func (r *request) window() (window audit.Window, err error) {
	if window.Since, err = r.time("since"); err != nil {
		return window, err
	}
	if window.Until, err = r.time("until"); err == nil && !window.Until.IsZero() && !window.Since.Before(window.Until) {
		err = badInput("until must be after since")
	}
	return window, err
}

// paging is a place in a list.
type paging struct {
	Page  int `json:"page"`
	Pages int `json:"pages"`
	Total int `json:"total"`
}

func (r *request) paging(last int) (paging, error) {
	if !r.query.Has("page") {
		return paging{Page: 1}, nil
	}
	page, err := strconv.Atoi(r.query.Get("page"))
	if err != nil || page < 1 || page > last {
		return paging{}, badInput("page must be a number from 1 to %d", last)
	}
	return paging{Page: page}, nil
}

func (p *paging) offset() int { return (p.Page - 1) * pageSize }

func (p *paging) count(total int) { p.Total, p.Pages = total, (total+pageSize-1)/pageSize }
