package incidents_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

var (
	broken = flag.Duration("broken", 0, "how much longer everything stays broken, and one Pod flaps")
	idle   = flag.Duration("idle", 5*time.Second, "how long the log must stay as it is")
)

const (
	crowd    = 40
	deadNode = "doomed-1"
	// slow is for what waits on the patience, on a controller's back-off, or on both.
	slow = 3 * time.Minute
)

type stage struct {
	*testing.T
	*pipeline.Pipeline
	kubectl string

	mu       sync.Mutex
	notified []string
}

// do runs steps in a namespace.
func (s *stage) do(namespace string, steps ...string) {
	s.Helper()
	for _, step := range steps {
		step = strings.ReplaceAll(step, "NS", namespace)
		if strings.Contains(step, "apiVersion") {
			s.Kube.Apply(s.T, step)
			continue
		}
		words, patch, patches := strings.Cut(step, " -p ")
		args := append(strings.Fields(words), "--kubeconfig", s.Kube.Kubeconfig(), "--cache-dir", s.Kube.Kubeconfig()+".cache", "-n", namespace)
		if patches {
			document, err := yaml.YAMLToJSON([]byte(patch))
			if err != nil {
				s.Fatal(err)
			}
			args = append(args, "-p", string(document))
		}
		if output, err := exec.CommandContext(s.Context(), s.kubectl, args...).CombinedOutput(); err != nil {
			s.Fatalf("kubectl %s: %v: %s", step, err, output)
		}
	}
}

func (s *stage) run(args ...string) (string, int) {
	var stdout, stderr bytes.Buffer
	status := cli.Run(s.Context(), append(args, "--postgres-url", s.PostgresURL), nil, &stdout, &stderr)
	if status == 2 {
		return stderr.String(), status
	}
	return stdout.String(), status
}

func (s *stage) await(sql string, args ...any) {
	s.Helper()
	testenv.EventuallyWithin(s.T, slow, "no row from "+sql, func() error {
		rows, err := s.TryRows(sql, args...)
		if len(rows) > 0 {
			return fmt.Errorf("got\n%s", strings.Join(rows, "\n"))
		}
		return err
	})
}

// awaitCalm waits until nothing is degraded or on its way, and no incident is open.
func (s *stage) awaitCalm() {
	s.Helper()
	s.Folded()
	s.await(`SELECT namespace, kind, name, state, reason, message FROM audit.health WHERE valid_to IS NULL AND state IN ('degraded', 'progressing')`)
	s.await(`SELECT root_namespace, root_kind, root_name FROM audit.incidents WHERE ended_at IS NULL`)
}

// pass waits until the log has covered that much more time.
func (s *stage) pass(d time.Duration) {
	s.Helper()
	until := time.Now().Add(d)
	testenv.EventuallyWithin(s.T, d+slow, "the watermark", func() error {
		if len(s.Rows(`SELECT FROM audit.clusters WHERE watermark > $1`, until)) == 0 {
			return fmt.Errorf("it is before %s", until)
		}
		return nil
	})
}

type link struct{ Kind, Name, State, Reason, Message string }

type answer struct {
	Projection, State string
	Chain             []link
	Root              *link
	Changes           []struct {
		Kind, Name string
		Fields     []string
	}
}

// why returns the answer about a failure's subject, if it is the right one.
func (s *stage) why(f failure, args ...string) (answer, error) {
	text, status := s.run(append([]string{"why", cmp.Or(f.subject, "deployment/web"), "-n", f.name, "-o", "json"}, args...)...)
	var answers []answer
	if err := json.Unmarshal([]byte(text), &answers); err != nil || status == 2 || len(answers) == 0 {
		return answer{}, fmt.Errorf("why said: %s", text)
	}
	a := answers[len(answers)-1]
	object, field, _ := strings.Cut(f.edit, " ")
	switch {
	case a.State != "degraded" || a.Root == nil || !strings.HasPrefix(a.Root.Kind+"/"+a.Root.Name, f.root):
		return a, fmt.Errorf("the root should be %s: %s %+v", f.root, a.State, a.Chain)
	case !strings.Contains(fmt.Sprint(a.Chain), f.says):
		return a, fmt.Errorf("the chain should say %q: %+v", f.says, a.Chain)
	case f.edit != "" && (len(a.Changes) == 0 || a.Changes[0].Kind+"/"+a.Changes[0].Name != object || !strings.Contains(fmt.Sprint(a.Changes[0].Fields), field)):
		return a, fmt.Errorf("the first edit should be %s: %+v", f.edit, a.Changes)
	}
	return a, nil
}

func (s *stage) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notified = append(s.notified, string(body))
}

// openings returns the distinct notifications that an incident with that in it has opened.
func (s *stage) openings(text string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := slices.DeleteFunc(slices.Clone(s.notified), func(body string) bool {
		return !strings.Contains(body, text) || strings.Contains(body, ".closed")
	})
	return slices.Compact(found)
}

func newStage(t *testing.T) *stage {
	s := &stage{T: t, kubectl: testenv.Program(t, "kubectl")}
	webhook := httptest.NewServer(s)
	t.Cleanup(webhook.Close)
	kube := testenv.WorkloadKube(t)
	kube.AddNodes(t, "doomed", deadNode)
	kube.AddNodes(t, "drained", "drained-1", "drained-2")
	s.Pipeline = pipeline.New(t, pipeline.Options{Kube: kube, Aggregator: []string{"--webhook-url=" + webhook.URL},
		Watcher: []string{"--projections=none", "--observe=all", "--patience=20s", "--incident-after=6s", "--incident-quiet=30s"}})

	var manifests []string
	add := func(namespace string, objects ...string) {
		for _, object := range append([]string{"{apiVersion: v1, kind: Namespace, metadata: {name: NS}}"}, objects...) {
			manifests = append(manifests, strings.ReplaceAll(object, "NS", namespace))
		}
	}
	for _, f := range failures {
		add(f.name, f.extra, application("web", f.pod, f.container))
	}
	for i := range crowd {
		add("crowd", application(fmt.Sprint("web-", i), onPool("doomed"), ""))
	}
	add("calm", application("web", onPool("drained"), "readinessProbe: {httpGet: {path: /, port: 80}, initialDelaySeconds: 1}"), route,
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: NS}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}")
	add("leaving", application("web", "", ""), route, set("StatefulSet", "replicas: 2"))
	kube.Apply(t, strings.Join(manifests, "\n---\n"))
	testenv.EventuallyWithin(t, slow, "the applications to run", func() error {
		for _, d := range kube.List(t, "deployments", "") {
			if status, _ := d.Object["status"].(map[string]any); status["readyReplicas"] == nil {
				return fmt.Errorf("%s/%s has no ready Pod", d.GetNamespace(), d.GetName())
			}
		}
		return nil
	})
	s.Aggregator.Start()
	s.Watcher.Start()
	s.Watcher.WaitReady()
	s.WaitFor(`SELECT count(*) FROM audit.health WHERE kind = 'Service' AND namespace = 'crowd' AND state = 'healthy'`, nil, fmt.Sprint(crowd))
	s.awaitCalm()
	return s
}

func TestManyFailuresAtOnce(t *testing.T) {
	s := newStage(t)
	all := append(slices.Clone(failures), failure{name: "crowd", subject: "service/web-7", root: "Node/" + deadNode, says: "NodeStatusUnknown"})

	s.Kube.StopNode(t, deadNode)
	for _, f := range failures {
		s.do(f.name, f.breaks...)
	}
	const rolledOut = "rollout status deployment/web"
	s.do("calm", "scale deployment/web --replicas=3", rolledOut, "set image deployment/web main=web:2", rolledOut, job("fine", "true"),
		"drain drained-1 --ignore-daemonsets", rolledOut, "uncordon drained-1", "scale deployment/web --replicas=1", rolledOut)
	s.do("leaving", "delete namespace NS --wait=false")

	// Each is asked about as of a moment that the log has passed, so that the answer cannot still be changing.
	answers, moments := map[string]answer{}, map[string]string{}
	for _, f := range all {
		testenv.EventuallyWithin(t, slow, "the answer about "+f.name, func() (err error) {
			moments[f.name] = s.Rows(`SELECT to_json(max(observed_at)) #>> '{}' FROM audit.events WHERE observed_at < (SELECT max(observed_at) FROM audit.events)`)[0]
			answers[f.name], err = s.why(f, "--at", moments[f.name])
			return err
		})
	}
	const opened = `SELECT DISTINCT o.namespace FROM audit.incident_objects o WHERE o.namespace <> ''`
	names := make([]string, len(all))
	for i, f := range all {
		names[i] = f.name
	}
	s.await(`SELECT unnest($1::text[]) EXCEPT `+opened, names)
	s.pass(*broken)
	if text, status := s.run("get", "-A", "--unhealthy", "--check"); status != 1 {
		t.Errorf("get --check exited with %d:\n%s", status, text)
	}

	s.Kube.RepairNode(t, deadNode)
	for _, f := range failures {
		s.do(f.name, f.repairs...)
	}
	s.awaitCalm()

	t.Run("each failure is one incident, and what goes well is none", func(*testing.T) {
		s.Expect(`SELECT namespace, array_agg(DISTINCT root_kind || '/' || root_name || ' ' || i.reason) FROM audit.incident_objects o JOIN audit.incidents i ON i.id = o.incident_id
			WHERE namespace <> '' GROUP BY 1 HAVING count(DISTINCT incident_id) <> 1 OR namespace <> ALL ($1)`, []any{names})
		s.Expect(`SELECT count(*) FROM audit.incidents`, nil, fmt.Sprint(len(all)))
		t.Log("the flapping Pod's longest pause:", s.Rows(`SELECT max(valid_to - valid_from)::text FROM audit.health
			WHERE namespace = 'flapping' AND state = 'healthy' AND name IN (SELECT root_name FROM audit.incidents)`))
		for _, f := range all {
			s.Expect(`SELECT DISTINCT starts_with(root_kind || '/' || root_name, $2), $1::text FROM audit.incidents i JOIN audit.incident_objects o ON o.incident_id = i.id
				WHERE o.namespace = $1`, []any{f.name, f.root}, "true "+f.name)
		}
		s.Expect(`SELECT namespace, kind, name, reason, message FROM audit.health WHERE state = 'degraded' AND (namespace IN ('calm', 'leaving') OR name LIKE 'drained-_')`, nil)
		s.Expect(`SELECT count(DISTINCT name) FROM audit.incident_objects WHERE namespace = 'crowd' AND kind = 'Deployment'`, nil, fmt.Sprint(crowd))
		if told := s.openings("crowd"); len(told) != 1 {
			t.Errorf("the dead Node gave %d notifications before its end: %q", len(told), told)
		}
	})

	t.Run("the answers outlive the Pods", func(t *testing.T) {
		for _, f := range all {
			s.Kube.Delete(t, "namespace", f.name)
		}
		s.await(`SELECT namespace, name FROM audit.health WHERE valid_to IS NULL AND kind IN ('Pod', 'Namespace') AND (namespace = ANY ($1) OR name = ANY ($1))`, names)
		for _, f := range all {
			if later, err := s.why(f, "--at", moments[f.name]); err != nil || fmt.Sprint(later.Chain, later.Changes) != fmt.Sprint(answers[f.name].Chain, answers[f.name].Changes) {
				t.Errorf("%s was %+v, and is now %+v (%v)", f.name, answers[f.name], later, err)
			}
		}
		if text, _ := s.run("get", "deployments", "-n", "image", "--at", moments["image"]); !strings.Contains(text, "degraded") {
			t.Errorf("get --at shows:\n%s", text)
		}
		s.awaitCalm()
		s.Expect(`SELECT count(*) FROM audit.incidents`, nil, fmt.Sprint(len(all)))
	})

	t.Run("an idle cluster logs nothing, and a restart no event", func(*testing.T) {
		const head, events = `SELECT seq FROM audit.clusters`, `SELECT count(*) FROM audit.events`
		s.pass(15 * time.Second) // the last incident leaves memory, and quotas are recounted
		before, counted := s.Rows(head), s.Rows(events)
		s.pass(*idle)
		s.Expect(head, nil, before...)
		s.Watcher.Stop()
		s.Watcher.Start()
		s.Watcher.WaitReady()
		s.Folded()
		s.await(`SELECT kind FROM audit.gaps WHERE ended_at IS NULL`)
		s.Expect(events, nil, counted...)
	})

	if text, status := s.run("verify"); status != 0 {
		t.Errorf("verify exited with %d:\n%s", status, text)
	}
}
