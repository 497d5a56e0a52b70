package web

import (
	"context"
	"html/template"
	"io/fs"
	"time"

	"github.com/statusfold/statusfold/internal/query/audit"
)

// Module is the pages that are one projection's alone. Its zero value has none.
type Module struct {
	Pages map[string]Page
	// Templates has templates/NAME.html for each page. They may use the site's own.
	Templates fs.FS
	// Menu is its label in the site's menu, which leads to the page Home.
	Menu, Home string
	// Related returns a button for an object's pages, or no label. It may be nil.
	Related func(audit.Object) (label string, to Link)
}

// Page gathers what a template shows, which is also the body of its JSON route.
type Page func(context.Context, Request) (any, error)

// Link is a relative address.
type Link = link

// To leads to a page, with parameters given as names and values.
func To(page string, pairs ...any) Link { return to(page, pairs...) }

// withModules adds the modules' pages to the site's own, and returns the templates of both.
func withModules(pages map[string]page, modules []Module) *template.Template {
	all := template.Must(templates.Clone())
	for _, m := range modules {
		for name, gather := range m.Pages {
			pages[name] = func(ctx context.Context, r *request) (any, error) { return gather(ctx, Request{r}) }
			template.Must(all.ParseFS(m.Templates, "templates/"+name+".html"))
		}
	}
	return all
}

type button struct {
	Label string
	Link  link
}

// Related returns the modules' buttons for an object.
func (f frame) Related(o audit.Object) (buttons []button) {
	for _, m := range f.Modules {
		if m.Related == nil {
			continue
		}
		if label, to := m.Related(o); label != "" {
			buttons = append(buttons, button{label, to})
		}
	}
	return buttons
}

// HasTimeline reports whether the page embeds a [History].
func (f frame) HasTimeline() bool {
	_, has := f.Page.(interface{ ZoomIn() link })
	return has
}

// Request is one question, as a module's page sees it.
type Request struct{ r *request }

// Audit reads a snapshot of the database.
func (q Request) Audit() *audit.Reader { return q.r.Reader }

// Parameter returns one of the address's, or "".
func (q Request) Parameter(name string) string { return q.r.query.Get(name) }

// Named reads the address of a page about one thing, such as a node, at a moment.
func (q Request) Named(thing string) (cluster, name string, at time.Time, err error) {
	found, err := q.r.cluster()
	if err != nil {
		return "", "", at, err
	}
	if name = q.Parameter("name"); name == "" {
		return "", "", at, badInput("the address needs a %s's name", thing)
	}
	at, err = q.r.time("at")
	return found.Name, name, at, err
}

// List is what a page embeds to use the templates "paging" and "clusterChoice".
type List struct {
	paging
	ClusterNames []string `json:"-"`
}

// List reads the part of a list that the address asks for.
func (q Request) List(ctx context.Context, read func(scope audit.Scope, limit, offset int) (total int, err error)) (List, error) {
	list := List{ClusterNames: q.r.clusterNames()}
	scope, err := q.r.scope(ctx)
	if err != nil {
		return list, err
	}
	if list.paging, err = q.r.paging(maxPage); err != nil {
		return list, err
	}
	total, err := read(scope, pageSize, list.offset())
	list.count(total)
	return list, err
}

// History is what a page embeds to use the templates "timeline" and "changes".
type History = history

// Band is a further row of a timeline. Class gives its colour.
type Band struct {
	Name, Class, Words string
	Stretches          []audit.Stretch
}

// History reads a target's for the page of that name, and adds a band for the window that it shows.
func (q Request) History(ctx context.Context, page string, t audit.Target, at time.Time, band func(audit.Window) (Band, error)) (History, error) {
	cluster, err := q.r.cluster()
	if err != nil {
		return History{}, err
	}
	h, err := q.r.history(ctx, cluster, t, link{page, q.r.query}.With("cluster", cluster.Name), at)
	if err != nil {
		return h, err
	}
	b, err := band(h.window())
	h.addStretches(b.Name, b.Stretches, b.Class, b.Words)
	return h, err
}
