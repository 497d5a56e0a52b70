package example_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/projection/example"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/internal/ui/web"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

// TestMain stands for the one line in the list of projections.
func TestMain(m *testing.M) {
	all := append([]*fold.Projection{example.New()}, projection.All()...)
	projection.All = func() []*fold.Projection { return all }
	m.Run()
}

const manifests = `{apiVersion: example.com/v1, kind: Team, metadata: {name: payments}}
---
{apiVersion: example.com/v1, kind: Team, metadata: {name: search}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: checkout, labels: {team: payments}}}`

func TestItAppearsEverywhereWithNoOtherEdit(t *testing.T) {
	postgresURL := testenv.Postgres(t)
	log := biglog.New(t, postgresURL, "local", time.Now())
	log.Apply("argocd", manifests)
	log.Commit()
	for _, c := range []struct {
		line, want string
		status     int
	}{
		{"plan -f - --check", "in error: Team search", 1},
		{"get teams", "Namespaces labelled team=search: 0", 0},
		{"why team/payments", "Namespace checkout", 0},
	} {
		var out strings.Builder
		status := cli.Run(t.Context(), append(strings.Fields(c.line), "--postgres-url", postgresURL), strings.NewReader(manifests), &out, &out)
		if status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: got status %d, want %d and %q in\n%s", c.line, status, c.status, c.want, &out)
		}
	}
	site := (&web.Site{DB: log.Store, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Probes: http.NotFoundHandler()}).Handler()
	for path, want := range map[string]string{"/": "team=search: 0", "/object?kind=team&name=payments": "checkout"} {
		page := httptest.NewRecorder()
		site.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost"+path, nil))
		if page.Code != http.StatusOK || !strings.Contains(page.Body.String(), want) {
			t.Errorf("%s: got status %d, want %q in\n%s", path, page.Code, want, page.Body)
		}
	}
}

func TestTheDocsShowThisCode(t *testing.T) {
	code, err := os.ReadFile("team.go")
	if err != nil {
		t.Fatal(err)
	}
	if page, err := os.ReadFile(repo.Root(t, "docs", "projections.md")); err != nil || !strings.Contains(string(page), "```go\n"+string(code)+"```") {
		t.Errorf("docs/projections.md must hold team.go as it is (%v)", err)
	}
}
