// Package auditlog finds who wrote what in the API server's audit events.
package auditlog

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

// maxLineBytes is far more than a request and its response, which have at most 3 MiB each.
const maxLineBytes = 64 << 20

// entry is what is read of an audit.k8s.io Event.
type entry struct {
	AuditID, Stage, Verb, RequestURI         string
	User, ImpersonatedUser                   struct{ Username string }
	ObjectRef                                struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus                           struct{ Code int }
	RequestReceivedTimestamp, StageTimestamp time.Time
	RequestObject                            struct{ DryRun []string }
	ResponseObject                           struct {
		Metadata struct{ Name, ResourceVersion string }
	}
}

// actions has the subresources that change their object, and how.
var actions = map[string]string{"": "update", "status": "status", "scale": "scale", "eviction": "delete",
	"binding": "update", "finalize": "update", "approval": "status", "resize": "update", "ephemeralcontainers": "update"}

// request reports false for all but a write that took effect, on a kind that can be in the log or on a Secret.
func (e *entry) request() (event.Request, bool) {
	ref := e.ObjectRef
	_, query, _ := strings.Cut(e.RequestURI, "?")
	parameters, _ := url.ParseQuery(query) // it has whatever could be read, as the server had
	deletes := e.Verb == "delete" || e.Verb == "deletecollection"
	r := event.Request{AuditID: e.AuditID, Received: e.RequestReceivedTimestamp, Completed: e.StageTimestamp, Action: actions[ref.Subresource],
		Group: ref.APIGroup, Resource: ref.Resource, Namespace: ref.Namespace, Name: ref.Name, User: e.User.Username, As: e.ImpersonatedUser.Username}
	switch {
	case e.Stage != "ResponseComplete", e.ResponseStatus.Code/100 != 2, r.Action == "",
		!deletes && e.Verb != "create" && e.Verb != "update" && e.Verb != "patch",
		parameters.Get("dryRun") != "", deletes && len(e.RequestObject.DryRun) > 0,
		ref.Resource == "events", slices.Contains([]string{"coordination.k8s.io", "authentication.k8s.io", "authorization.k8s.io"}, ref.APIGroup):
		return r, false
	case deletes:
		r.Action = "delete"
	case ref.Subresource == "" && (e.Verb == "create" || e.ResponseStatus.Code == http.StatusCreated):
		r.Action = "create"
	}
	if response := e.ResponseObject.Metadata; response.Name != "" {
		r.Name = cmp.Or(r.Name, response.Name)
		// A deletion may answer with the version before it, which is somebody else's.
		if r.Action != "delete" {
			r.ResourceVersion = response.ResourceVersion
		}
	}
	if r.Group == "" && r.Resource == "namespaces" {
		r.Namespace = ""
	}
	return r, r.Sanitize()
}

// decoded passes over a field of another type: a body is whatever a client sent, such as a JSON patch's list.
func decoded(err error) error {
	if _, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); isMistyped {
		return nil
	}
	return err
}

// ReadList reads what the API server posts to a webhook, an event at a time.
func ReadList(body io.Reader) ([]event.Request, error) {
	decoder := json.NewDecoder(body)
	for token := json.Token(nil); token != json.Delim('['); {
		var err error
		if token, err = decoder.Token(); err != nil {
			return nil, fmt.Errorf("not an EventList: %w", err)
		}
	}
	var requests []event.Request
	for decoder.More() {
		var e entry
		if err := decoded(decoder.Decode(&e)); err != nil {
			return nil, fmt.Errorf("not an EventList: %w", err)
		}
		if request, isWrite := e.request(); isWrite {
			requests = append(requests, request)
		}
	}
	_, err := decoder.Token()
	return requests, err
}

// Lines counts what a log had.
type Lines struct {
	Events, Writes int
	// Others are no audit events, such as a line that a rotation cut in two.
	Others int
}

// ReadLines reads a log file, plain or gzipped, and calls take for each write.
func ReadLines(file io.Reader, take func(event.Request) error) (lines Lines, err error) {
	buffered := bufio.NewReader(file)
	file = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if file, err = gzip.NewReader(buffered); err != nil {
			return lines, err
		}
	}
	scanner := bufio.NewScanner(file)
	scanner.Buffer(nil, maxLineBytes)
	for scanner.Scan() {
		var e entry
		line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		} else if decoded(json.Unmarshal(line, &e)) != nil || e.AuditID == "" {
			lines.Others++
			continue
		}
		lines.Events++
		if request, isWrite := e.request(); isWrite {
			lines.Writes++
			if err := take(request); err != nil {
				return lines, err
			}
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return lines, fmt.Errorf("a line is longer than %d MiB: the log must have one event on each", maxLineBytes>>20)
	}
	return lines, scanner.Err()
}
