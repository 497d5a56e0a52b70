package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/pipeline/notify"
	"github.com/statusfold/statusfold/internal/platform/bus"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

const podSpace = "pods"

var quickIncidents = []string{"--incident-after=1s", "--incident-quiet=2s"}

// pod is a running Pod or, with an image that has "missing" in it, one that cannot pull that.
func pod(name, image string) string {
	phase, ready, state := "Running", true, `running: {startedAt: "2026-01-05T03:12:00Z"}`
	if strings.Contains(image, "missing") {
		phase, ready, state = "Pending", false, `waiting: {reason: ImagePullBackOff, message: "no such image"}`
	}
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: %s}
spec: {automountServiceAccountToken: false, containers: [{name: main, image: %q}]}
status:
  phase: %s
  conditions: [{type: PodScheduled, status: "True"}, {type: Ready, status: %q}]
  containerStatuses: [{name: main, image: %[3]q, imageID: "", restartCount: 0, ready: %[6]t, state: {%s}}]
`, name, podSpace, image, phase, map[bool]string{true: "True", false: "False"}[ready], ready, state)
}

func (c *cluster) makeRoomForPods(t *testing.T) {
	c.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %[1]s}}", podSpace))
	for _, object := range c.List(t, "pods", podSpace) {
		c.Delete(t, "pods", podSpace+"/"+object.GetName())
	}
}

// birth is a Pod that the API server took between two times.
type birth struct {
	name     string
	from, to time.Time
}

// replacePod has each healthy Pod live for one turn, and now and then adds one that fails for good.
func (c *changer) replacePod(ctx context.Context) error {
	c.podsMade++
	name, image, from := fmt.Sprint("web-", c.podsMade), "web:1", time.Now()
	if c.random.IntN(5) == 0 {
		name, image = fmt.Sprint("broken-", c.podsMade), "missing"
	}
	_ = c.delete(ctx, "pods", podSpace, fmt.Sprint("web-", c.podsMade-1)) // there may be none
	err := c.apply(ctx, pod(name, image))
	if err == nil {
		c.births = append(c.births, birth{name, from, time.Now()})
	}
	return err
}

// everyLossIsAGap finds a Pod that came and went unseen, at a time for which the history vouches.
func (r *round) everyLossIsAGap() error {
	const skew = time.Second // a watch lags, so a gap is dated a moment after the changes that it hides
	var unexplained []string
	for _, b := range r.changes.births {
		if count(r.t, r.Pipeline, `audit.events WHERE kind = 'Pod' AND name = $1`, b.name) > 0 {
			continue
		}
		if r.backdated {
			b.from = time.Time{} // and so is the end of each gap
		}
		if count(r.t, r.Pipeline, `audit.gaps WHERE kind = 'Pod' AND started_at <= $2 AND ended_at >= $1`, b.from, b.to.Add(skew)) == 0 {
			unexplained = append(unexplained, b.name+" at "+b.to.UTC().Format(time.StampMilli))
		}
	}
	return none("lost with no gap", unexplained)
}

// receiver is a webhook on loopback.
type receiver struct {
	flag string
	// hanging keeps each request from being answered.
	hanging atomic.Bool

	mu          sync.Mutex
	hung, taken []bus.Envelope[notify.Data]
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var e bus.Envelope[notify.Data]
		if json.NewDecoder(request.Body).Decode(&e) != nil {
			return // its sender was killed
		}
		list, hanging := &r.taken, r.hanging.Load()
		if hanging {
			list = &r.hung
		}
		r.mu.Lock()
		*list = append(*list, e)
		r.mu.Unlock()
		if hanging {
			<-request.Context().Done()
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	r.flag = "--webhook-url=" + server.URL
	return r
}

// events returns those of a list that are about one change of an incident whose id or root is named so. A repeat is left out.
func (r *receiver) events(list *[]bus.Envelope[notify.Data], change, name string) (found []bus.Envelope[notify.Data]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range *list {
		if strings.Contains(e.Type, change) && (e.Data.ID == name || e.Data.RootName == name) &&
			!slices.ContainsFunc(found, func(other bus.Envelope[notify.Data]) bool { return other.ID == e.ID }) {
			found = append(found, e)
		}
	}
	return found
}

// incidentsWhole wants one open incident for each failing Pod, never two for any, and all that are not inherited told.
func (r *round) incidentsWhole() error {
	var problems []error
	for _, object := range r.kube.List(r.t, "pods", podSpace) {
		const open = `audit.incidents WHERE root_name = $1 AND ended_at IS NULL`
		if strings.Contains(fmt.Sprint(object.Object["status"]), "ImagePullBackOff") && count(r.t, r.Pipeline, open, object.GetName()) == 0 {
			problems = append(problems, fmt.Errorf("%s has no incident", object.GetName()))
		}
	}
	doubled, err := r.TryRows(`SELECT root_name FROM audit.incidents WHERE root_kind = 'Pod' GROUP BY 1 HAVING count(*) > 1`)
	problems = append(problems, err, none("doubled incidents", doubled))
	for change, condition := range map[string]string{notify.Opened: "true", notify.Closed: "ended_at IS NOT NULL"} {
		ids, err := r.TryRows(`SELECT id FROM audit.incidents WHERE NOT inherited AND ` + condition)
		problems = append(problems, err)
		for _, id := range ids {
			// A restored database does again what it has forgotten, at another time.
			if told := len(r.receiver.events(&r.receiver.taken, change, id)); told == 0 || told > 1 && !r.restored {
				problems = append(problems, fmt.Errorf("%d events say that incident %s %s", told, id, change))
			}
		}
	}
	return errors.Join(problems...)
}

// killedInMidSend also follows one incident from a real edit to a real notification.
func killedInMidSend(t *testing.T, c *cluster) {
	c.makeRoomForPods(t)
	c.Apply(t, pod("cart", "cart:2.0"))
	webhook := newReceiver(t)
	webhook.hanging.Store(true)
	p := pipeline.Start(t, pipeline.Options{Kube: c.Cluster, Watcher: append([]string{"--projections=none", "--observe=pods"}, quickIncidents...),
		Aggregator: []string{webhook.flag, "--external-url=https://statusfold.example"}})
	awaitSeries := func(series string, want float64) {
		t.Helper()
		testenv.EventuallyEqual(t, series, want, func() float64 { return metric(t, p.Aggregator, series) })
	}
	awaitSeries(`statusfold_objects\{cluster="local",kind="Pod",namespace="pods",state="healthy"\}`, 1)

	c.Apply(t, pod("cart", "cart:missing"))
	until(t, "the opening to hang", func() bool { return len(webhook.events(&webhook.hung, notify.Opened, "cart")) > 0 })
	awaitSeries(`statusfold_objects\{.*state="degraded"\}`, 1)
	awaitSeries("statusfold_open_incidents", 1)
	c.Apply(t, pod("other", "other:1"))
	p.WaitFor(`SELECT state FROM audit.health WHERE name = 'other' AND valid_to IS NULL`, nil, "healthy")

	p.Aggregator.Kill()
	webhook.hanging.Store(false)
	c.Apply(t, pod("cart", "cart:2.0"))
	p.Aggregator.Start()
	until(t, "the end", func() bool { return len(webhook.events(&webhook.taken, notify.Closed, "cart")) > 0 })
	opened := webhook.events(&webhook.taken, notify.Opened, "cart")
	if len(opened) != 1 || opened[0].ID != webhook.events(&webhook.hung, notify.Opened, "cart")[0].ID {
		t.Fatalf("the opening came as: %+v", opened)
	}
	data := opened[0].Data
	if data.Reason != "ImagePullBackOff" || !slices.Equal(data.Affected, []notify.Object{{Kind: "Pod", Namespace: podSpace, Name: "cart"}}) ||
		data.Change == nil || !strings.Contains(fmt.Sprint(data.Change.Fields), "image") || !strings.HasSuffix(data.URL, data.ID) {
		t.Errorf("the opening says: %+v, after %+v", data, data.Change)
	}
	p.Expect(`SELECT id, change_seq FROM audit.incidents`, nil, fmt.Sprint(data.ID, " ", *data.ChangeSeq))
	awaitSeries("statusfold_open_incidents", 0)
	p.Expect(`SELECT reason FROM audit.gaps`, nil)
	ensure.OK(t, verified(t, p))
}
