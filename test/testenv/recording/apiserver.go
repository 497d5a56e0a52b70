package recording

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
)

// apiServer answers with what had been recorded by now, and sends each later change to watches at its time.
type apiServer struct {
	*http.ServeMux
	// logs has the entries of each logPath.
	logs map[string][]Entry
}

// collection is the history of one kind.
type collection struct {
	kind    metav1.TypeMeta
	changes []change
}

type change struct {
	Entry
	fields  fields.Set
	labels  labels.Set
	version int
}

func newAPIServer(r Recording) (*apiServer, error) {
	s := &apiServer{ServeMux: http.NewServeMux(), logs: map[string][]Entry{}}
	s.HandleFunc("GET /api/v1/namespaces/{namespace}/pods/{pod}/log", s.serveLog)
	collections := map[string]*collection{}
	for _, entry := range r {
		var err error
		switch entry.Type {
		case mark:
		case document:
			err = s.addDocument(entry, collections)
		case containerLog:
			s.logs[entry.Path] = append(s.logs[entry.Path], entry)
		default:
			err = collections[entry.Path].add(entry)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// addDocument serves a document of discovery, and a collection for each resource in it.
func (s *apiServer) addDocument(entry Entry, collections map[string]*collection) error {
	s.HandleFunc("GET "+entry.Path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", discovery.AcceptV2)
		_, _ = w.Write(entry.Object)
	})
	var groups apidiscovery.APIGroupDiscoveryList
	if err := json.Unmarshal(entry.Object, &groups); err != nil {
		return err
	}
	for _, group := range groups.Items {
		for _, served := range group.Versions {
			version := schema.GroupVersion{Group: group.Name, Version: served.Version}
			for _, resource := range served.Resources {
				c := &collection{kind: metav1.TypeMeta{APIVersion: version.String(), Kind: resource.ResponseKind.Kind}}
				path := collectionPath(version, resource.Resource)
				collections[path] = c
				s.HandleFunc("GET "+path, c.serve)
				if resource.Scope == apidiscovery.ScopeCluster {
					s.HandleFunc("GET "+path+"/{name}", c.serveObject)
				} else {
					inNamespace := collectionPath(version, "namespaces/{namespace}/"+resource.Resource)
					s.HandleFunc("GET "+inNamespace, c.serve)
					s.HandleFunc("GET "+inNamespace+"/{name}", c.serveObject)
				}
			}
		}
	}
	return nil
}

func (c *collection) add(entry Entry) error {
	var object struct {
		Metadata struct {
			Namespace, Name, ResourceVersion string
			Labels                           labels.Set
		}
		Type           string
		InvolvedObject struct{ Namespace string }
		Status         struct{ Phase string }
	}
	if err := json.Unmarshal(entry.Object, &object); err != nil {
		return err
	}
	meta := object.Metadata
	selectable := fields.Set{"metadata.namespace": meta.Namespace, "metadata.name": meta.Name, "type": object.Type,
		"involvedObject.namespace": object.InvolvedObject.Namespace, "status.phase": object.Status.Phase}
	version, err := strconv.Atoi(meta.ResourceVersion)
	c.changes = append(c.changes, change{Entry: entry, fields: selectable, labels: meta.Labels, version: version})
	return err
}

// present returns the objects that exist now, and the resourceVersion that they are current at.
func (c *collection) present(
	selector fields.Selector, labelled labels.Selector,
) (objects []json.RawMessage, version int) {
	byName := map[string]json.RawMessage{}
	version = 1
	for _, change := range c.changes {
		if change.At.After(time.Now()) {
			break
		}
		version = max(version, change.version)
		name := change.fields["metadata.namespace"] + "/" + change.fields["metadata.name"]
		delete(byName, name)
		if change.Type != string(watch.Deleted) && selector.Matches(change.fields) && labelled.Matches(change.labels) {
			byName[name] = change.Object
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		objects = append(objects, byName[name])
	}
	return objects, version
}

func (c *collection) serveObject(w http.ResponseWriter, request *http.Request) {
	name := request.PathValue("name")
	named := fields.Set{"metadata.namespace": request.PathValue("namespace"), "metadata.name": name}
	objects, _ := c.present(named.AsSelector(), labels.Everything())
	if len(objects) == 0 {
		resource := schema.GroupResource{Resource: path.Base(path.Dir(request.URL.Path))}
		refuse(w, apierrors.NewNotFound(resource, name))
		return
	}
	send(w, objects[0])
}

func (c *collection) serve(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	selector, err := fields.ParseSelector(query.Get("fieldSelector"))
	labelled, labelsErr := labels.Parse(query.Get("labelSelector"))
	if err := errors.Join(err, labelsErr); err != nil {
		refuse(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	if namespace := request.PathValue("namespace"); namespace != "" {
		selector = fields.AndSelectors(selector, fields.OneTermEqualSelector("metadata.namespace", namespace))
	}
	objects, version := c.present(selector, labelled)
	metadata := map[string]any{"resourceVersion": strconv.Itoa(version)}
	reply := map[string]any{"apiVersion": c.kind.APIVersion, "kind": c.kind.Kind, "metadata": metadata}
	if query.Get("watch") != "true" {
		reply["kind"], reply["items"] = c.kind.Kind+"List", objects
		send(w, reply)
		return
	}

	w.Header().Set("Content-Type", "application/json")
	from, _ := strconv.Atoi(query.Get("resourceVersion"))
	if from == 0 {
		from = version
		for _, object := range objects {
			sendChange(w, watch.Added, object)
		}
	}
	if query.Get("sendInitialEvents") == "true" {
		metadata["annotations"] = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		sendChange(w, watch.Bookmark, reply)
	}
	w.(http.Flusher).Flush()
	for _, change := range c.changes {
		if change.version <= from || !selector.Matches(change.fields) {
			continue
		}
		select {
		case <-request.Context().Done():
			return
		case <-time.After(time.Until(change.At)):
			sendChange(w, watch.EventType(change.Type), change.Object)
		}
	}
	<-request.Context().Done()
}

var logTimestamp = regexp.MustCompile(`(?m)^\d{4}-\S+ `)

func (s *apiServer) serveLog(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	previous := query.Get("previous") == "true"
	namespace, pod := request.PathValue("namespace"), request.PathValue("pod")
	versions := s.logs[logPath(namespace, pod, query.Get("container"), previous)]
	// A log comes a few nanoseconds after the change that it was read for.
	now := time.Now().Add(time.Microsecond)
	past, _ := slices.BinarySearchFunc(versions, now, func(e Entry, t time.Time) int { return e.At.Compare(t) })
	if past == 0 {
		refuse(w, apierrors.NewBadRequest("no such log was recorded by now"))
		return
	}
	lines := slices.Collect(strings.Lines(versions[past-1].Text))
	if seconds, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		since := now.Add(-time.Duration(seconds) * time.Second).UTC().Format(time.RFC3339)
		lines = slices.DeleteFunc(lines, func(line string) bool { return line < since }) // each starts with its time
	}
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	text := strings.Join(lines, "")
	if query.Get("timestamps") != "true" {
		text = logTimestamp.ReplaceAllString(text, "")
	}
	_, _ = w.Write([]byte(text))
}

func send(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the client may be gone
}

func sendChange(w http.ResponseWriter, eventType watch.EventType, object any) {
	send(w, map[string]any{"type": eventType, "object": object})
	w.(http.Flusher).Flush()
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	send(w, status)
}
