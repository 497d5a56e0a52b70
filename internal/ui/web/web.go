// Package web serves schema audit as read-only pages, and as JSON.
package web

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/query/audit"
)

//go:embed static templates
var files embed.FS

var templates = template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))

const (
	apiPrefix = "/api/v1/"
	// answerTime keeps a slow question from holding one of the pool's connections.
	answerTime = 15 * time.Second
)

// Site shows every cluster in a database.
type Site struct {
	DB  *store.Store
	Log *slog.Logger
	// Hosts are the names, other than localhost, under which the site may be reached.
	Hosts []string
	// Probes answers /metrics, /healthz and /readyz.
	Probes http.Handler
	// Modules are the projections' own pages.
	Modules []Module

	templates *template.Template
}

// page gathers what a template shows, which is also the body of its JSON route.
type page func(ctx context.Context, r *request) (any, error)

// Handler keeps all pages in one folder, so that relative links work under any prefix that a proxy adds.
func (s *Site) Handler() http.Handler {
	mux := http.NewServeMux()
	pages := map[string]page{"overview": overview, "transitions": transitions, "object": object, "event": record}
	s.templates = withModules(pages, s.Modules)
	for name, gather := range pages {
		path := "GET /" + name
		if name == "overview" {
			path = "GET /{$}"
		}
		mux.Handle(path, s.answer(name, gather))
		mux.Handle("GET "+apiPrefix+name, s.answer(name, gather))
	}
	for _, path := range []string{"/metrics", "/healthz", "/readyz"} {
		mux.Handle("GET "+path, s.Probes)
	}
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "private, max-age=86400") // links carry a hash of the content
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, notFound("there is no page at this address"))
	})
	return s.guard(mux)
}

// Ready returns nil when schema audit can be read.
func (s *Site) Ready() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if _, err := audit.New(s.DB.Pool).Clusters(ctx, ""); err != nil {
		s.Log.Warn("not ready", "error", err)
		return errors.New(unreadable)
	}
	return nil
}

// Serve answers until ctx ends, and then lets requests in progress finish.
func (s *Site) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.Handler(), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 2 * answerTime, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends what outlasts the grace
	return server.Close()
}

func (s *Site) answer(name string, gather page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTime)
		defer cancel()
		var data any
		query, err := parseQuery(r.URL.RawQuery)
		if err == nil {
			err = pgx.BeginTxFunc(ctx, s.DB.Pool, store.Snapshot, func(tx pgx.Tx) error {
				request, err := newRequest(ctx, tx, query)
				if err == nil {
					data, err = gather(ctx, request)
				}
				return err
			})
		}
		if err != nil {
			s.fail(w, r, err)
			return
		}
		s.write(w, r, http.StatusOK, name, data, link{name, query})
	}
}

// frame is what every template is given.
type frame struct {
	Page any
	Here link
	// Root leads from the address asked for to the folder of the pages.
	Root    string
	Modules []Module
}

func (s *Site) write(w http.ResponseWriter, r *http.Request, status int, name string, data any, here link) {
	var body bytes.Buffer
	var err error
	if strings.HasPrefix(r.URL.Path, apiPrefix) {
		w.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(&body).Encode(data)
	} else {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		root := cmp.Or(strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1), "./")
		err = s.templates.ExecuteTemplate(&body, name+".html", frame{Page: data, Here: here, Root: root, Modules: s.Modules})
	}
	if err != nil {
		s.Log.Error("rendering a page", "page", name, "error", err)
		http.Error(w, "the page could not be rendered: the server's log says why", http.StatusInternalServerError)
		return
	}
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // the client has gone
}

// refusal is an error that may be shown to whoever asked.
type refusal struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

// Title names the status.
func (r refusal) Title() string { return http.StatusText(r.Status) }

// inputError is a fault in the address.
type inputError struct{ error }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

func notFound(format string, args ...any) error {
	return &audit.NotFoundError{Message: fmt.Sprintf(format, args...)}
}

// unreadable leaves out the cause, which can name the database's host and user.
const unreadable = "schema audit cannot be read just now: the server's log says why"

func (s *Site) fail(w http.ResponseWriter, r *http.Request, err error) {
	answer := refusal{http.StatusServiceUnavailable, unreadable}
	if _, ok := errors.AsType[inputError](err); ok {
		answer = refusal{http.StatusBadRequest, err.Error()}
	} else if _, ok := errors.AsType[*audit.NotFoundError](err); ok {
		answer = refusal{http.StatusNotFound, err.Error()}
	} else if r.Context().Err() == nil {
		s.Log.Error("answering a request", "path", r.URL.Path, "error", err)
	}
	s.write(w, r, answer.Status, "error", answer, link{})
}
