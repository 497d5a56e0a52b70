package auditlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/auditlog"
)

// line's fields override those of a successful patch.
func line(fields string) string {
	return `{"auditID":"1","stage":"ResponseComplete","verb":"patch","user":{"username":"alice"},"responseStatus":{"code":200},` +
		`"objectRef":{"resource":"pods","namespace":"shop","name":"a"},"requestReceivedTimestamp":"2026-01-05T03:12:00.1Z",` +
		`"stageTimestamp":"2026-01-05T03:12:00.2Z",` + fields + `"level":"Metadata"}`
}

func TestWhichEventsAreWrites(t *testing.T) {
	const response = `"responseObject":{"metadata":{"name":"a-x2x7z","resourceVersion":"7"}},`
	for fields, want := range map[string]string{
		``:                                     "update shop/a",
		`"requestObject":[{"op":"add"}],`:      "update shop/a",
		`"responseStatus":{"code":201},`:       "create shop/a",
		`"objectRef":{"subresource":"scale"},`: "scale shop/a",
		`"verb":"create","objectRef":{"subresource":"eviction"},`:  "delete shop/a",
		`"verb":"create","objectRef":{"name":""},` + response:      "create shop/a-x2x7z 7",
		`"verb":"delete",` + response:                              "delete shop/a",
		`"objectRef":{"resource":"namespaces","name":"shop"},`:     "update /shop",
		`"verb":"create","objectRef":{"subresource":"exec"},`:      "",
		`"verb":"delete","requestObject":{"dryRun":["All"]},`:      "",
		`"requestURI":"/api/v1/pods/a?fieldManager=x&dryRun=All",`: "",
		`"verb":"get",`:                                   "",
		`"stage":"RequestReceived",`:                      "",
		`"responseStatus":{"code":409},`:                  "",
		`"objectRef":{"apiGroup":"coordination.k8s.io"},`: "",
	} {
		requests, err := auditlog.ReadList(strings.NewReader(`{"kind":"EventList","metadata":{},"items":[` + line(fields) + `]}`))
		got := ""
		for _, r := range requests {
			got = strings.TrimSpace(fmt.Sprint(r.Action, " ", r.Namespace, "/", r.Name, " ", r.ResourceVersion))
		}
		if got != want || err != nil {
			t.Errorf("%s gives %q (%v), want %q", fields, got, err, want)
		}
	}
}

func TestAFileAsItIsSaved(t *testing.T) {
	file := "\uFEFF" + line("") + "\r\n\r\nI0105 a log line\n" + line(`"verb":"list",`) + "\n" + line("")[:50]
	lines, err := auditlog.ReadLines(strings.NewReader(file), func(event.Request) error { return nil })
	if want := (auditlog.Lines{Events: 2, Writes: 1, Others: 2}); lines != want || err != nil {
		t.Errorf("got %+v (%v), want %+v", lines, err, want)
	}
}
