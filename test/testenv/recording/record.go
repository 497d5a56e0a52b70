package recording

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/statusfold/statusfold/test/testenv/ensure"
)

const (
	podsPath = "/api/v1/pods"
	// logLines is more than statusfold reads.
	logLines = 200
	// logInterval is how often the logs of running containers that are not ready are read again.
	logInterval = 20 * time.Second
)

// leftOut are credentials, heartbeats, a second view of Events, and a kind that only claims to have objects.
var leftOut = []string{"secrets", "leases.coordination.k8s.io", "events.events.k8s.io", "componentstatuses"}

// Recorder follows every kind of a cluster, and the logs of its containers.
type Recorder struct {
	tb     testing.TB
	client *kubernetes.Clientset
	cancel context.CancelFunc
	jobs   sync.WaitGroup

	mu      sync.Mutex
	entries Recording
	// logs has the last text that was kept for each path.
	logs map[string]string
}

// Record returns once every kind is listed.
func Record(tb testing.TB, config *rest.Config) *Recorder {
	tb.Helper()
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	ctx, cancel := context.WithCancel(tb.Context())
	client := ensure.Value(kubernetes.NewForConfig(config))(tb)
	r := &Recorder{tb: tb, client: client, cancel: cancel, logs: map[string]string{}}
	tb.Cleanup(r.jobs.Wait)

	for _, root := range []string{"/version", "/api", "/apis"} {
		request := client.RESTClient().Get().AbsPath(root).SetHeader("Accept", discovery.AcceptV2+",application/json")
		r.add(Entry{Type: document, Path: root, Object: ensure.Value(request.DoRaw(ctx))(tb)})
	}
	for _, list := range ensure.Value(client.ServerPreferredResources())(tb) {
		version := ensure.Value(schema.ParseGroupVersion(list.GroupVersion))(tb)
		for _, resource := range list.APIResources {
			name := version.WithResource(resource.Name).GroupResource().String()
			if slices.Contains(resource.Verbs, "watch") && !slices.Contains(leftOut, name) {
				r.follow(ctx, collectionPath(version, resource.Name))
			}
		}
	}
	r.Mark(Begin)
	r.jobs.Go(func() { r.pollLogs(ctx) })
	return r
}

// Mark names this moment.
func (r *Recorder) Mark(name string) { r.add(Entry{Type: mark, Text: name}) }

// Stop returns all that was recorded.
func (r *Recorder) Stop() Recording {
	r.cancel()
	r.jobs.Wait()
	r.Mark(End)
	slices.SortStableFunc(r.entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	for i := 1; i < len(r.entries); i++ {
		if !r.entries[i].At.After(r.entries[i-1].At) {
			r.entries[i].At = r.entries[i-1].At.Add(time.Nanosecond)
		}
	}
	return r.entries
}

func collectionPath(version schema.GroupVersion, resource string) string {
	if version.Group == "" {
		return path.Join("/api", version.Version, resource)
	}
	return path.Join("/apis", version.Group, version.Version, resource)
}

func (r *Recorder) add(entry Entry) {
	if entry.At.IsZero() {
		entry.At = time.Now().UTC()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, entry)
}

func (r *Recorder) follow(ctx context.Context, collection string) {
	var list unstructured.UnstructuredList
	listed := ensure.Value(r.client.RESTClient().Get().AbsPath(collection).DoRaw(ctx))(r.tb)
	ensure.OK(r.tb, list.UnmarshalJSON(listed))
	for _, item := range list.Items {
		r.add(Entry{Type: string(watch.Added), Path: collection, Object: ensure.Value(item.MarshalJSON())(r.tb)})
	}
	request := r.client.RESTClient().Get().AbsPath(collection)
	request = request.Param("watch", "true").Param("resourceVersion", list.GetResourceVersion())
	stream := ensure.Value(request.Stream(ctx))(r.tb)
	r.jobs.Go(func() {
		defer stream.Close()
		err := r.keepChanges(ctx, collection, json.NewDecoder(stream))
		if ctx.Err() == nil {
			r.tb.Errorf("the recording of %s broke off: %v", collection, err)
		}
	})
}

func (r *Recorder) keepChanges(ctx context.Context, collection string, changes *json.Decoder) error {
	for {
		entry := Entry{Path: collection}
		if err := changes.Decode(&entry); err != nil {
			return err
		}
		if entry.Type == string(watch.Error) {
			return fmt.Errorf("the server sent %s", entry.Object)
		}
		entry.At = time.Now().UTC()
		r.add(entry)
		if collection == podsPath {
			var pod corev1.Pod
			if err := json.Unmarshal(entry.Object, &pod); err != nil {
				return err
			}
			// The log bears the change's time, so that a watcher which reacts at once finds it.
			r.jobs.Go(func() { r.keepLogs(ctx, &pod, entry.At, isTroubled) })
		}
	}
}

func (r *Recorder) pollLogs(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(logInterval):
		}
		r.jobs.Go(func() { r.keepLogsOfAllPods(ctx, isTroubled) })
	}
}

// KeepEveryLog also reads the logs of the containers that look well.
func (r *Recorder) KeepEveryLog() {
	r.keepLogsOfAllPods(r.tb.Context(), func(corev1.ContainerStatus) bool { return true })
}

func (r *Recorder) keepLogsOfAllPods(ctx context.Context, wanted func(corev1.ContainerStatus) bool) {
	pods, err := r.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	var reading sync.WaitGroup
	for _, pod := range pods.Items {
		reading.Go(func() { r.keepLogs(ctx, &pod, time.Now().UTC(), wanted) })
	}
	reading.Wait()
}

func isTroubled(status corev1.ContainerStatus) bool { return !status.Ready || status.RestartCount > 0 }

func (r *Recorder) keepLogs(ctx context.Context, pod *corev1.Pod, at time.Time, wanted func(corev1.ContainerStatus) bool) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if !wanted(status) {
			continue
		}
		for _, previous := range []bool{false, true} {
			options := corev1.PodLogOptions{Container: status.Name, Previous: previous}
			options.Timestamps, options.TailLines = true, new(int64(logLines))
			text, err := r.client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).DoRaw(ctx)
			if err != nil {
				continue // it has not run, or is out of reach
			}
			path := logPath(pod.Namespace, pod.Name, status.Name, previous)
			if r.isNews(path, string(text)) {
				r.add(Entry{At: at, Type: containerLog, Path: path, Text: string(text)})
			}
		}
	}
}

func (r *Recorder) isNews(path, text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, kept := r.logs[path]
	r.logs[path] = text
	return !kept || last != text
}

func logPath(namespace, pod, container string, previous bool) string {
	query := "?container=" + container + "&previous=" + strconv.FormatBool(previous)
	return path.Join("/api/v1/namespaces", namespace, "pods", pod, "log") + query
}
