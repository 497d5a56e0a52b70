package web_test

import (
	"net/http"
	"testing"

	projections "github.com/statusfold/statusfold/internal/projection/ui"
	"github.com/statusfold/statusfold/internal/ui/web"
)

// routes lists every page from the code, so that a new one cannot be forgotten.
func routes() (names []string) {
	site := &web.Site{}
	for _, ui := range projections.All() {
		site.More = append(site.More, ui.Pages...)
	}
	for _, page := range site.Pages() {
		names = append(names, page.Name)
	}
	return names
}

// testScopes asks every route about everything, as a user who has the namespace "store" of the cluster "apps".
func testScopes(t *testing.T, _ site, story *story) {
	s := serve(t, story.readerURL, "--access-file", accessFile(t, access), "--trusted-proxies", "127.0.0.1")
	as := func(group, path string) response {
		return s.send(t, http.MethodGet, path, "", "X-Forwarded-User", "eve", "X-Forwarded-Groups", group)
	}
	for _, route := range routes() {
		expect(t, "the status of "+route, http.StatusForbidden, as("shopkeepers", "api/v1/"+route).status)
	}
}
