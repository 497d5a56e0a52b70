package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusfold/statusfold/examples"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

const changeEvery = 150 * time.Millisecond

// kinds has every input and every target of a round.
var kinds = []string{"nodes", firewalls, nodeStates, "gateways", "dnspolicies", "dnsrecords", "statusrollups",
	"ingressclasses", "ingresssets", "ingresses", "policies", "placementbindings", "placements", "placementdecisions"}

// changer makes random valid changes, for every projection.
type changer struct {
	t       *testing.T
	cluster *cluster
	random  *rand.Rand
	// seeds are the examples' objects, by kind.
	seeds map[string][]*unstructured.Unstructured
	// busy is held during a change, which may take two requests.
	busy               sync.Mutex
	tried, accepted    atomic.Int64
	tampered, podsMade int
	births             []birth
}

// newChanger puts the cluster in the state in which every round starts.
func newChanger(t *testing.T, c *cluster, random *rand.Rand) *changer {
	t.Helper()
	for _, kind := range kinds {
		for _, object := range c.List(t, kind, "") {
			c.Delete(t, kind, strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"))
		}
	}
	c.makeRoomForPods(t)
	objects, err := manifest.ReadFS(examples.FS, "dns.yaml", "ingress.yaml", "placement.yaml", "rollup-dns.yaml")
	ensure.OK(t, err)
	ensure.OK(t, c.Client.ApplyObjects(t.Context(), local.Overwrite, objects...))
	c.Apply(t, firewall("guard-0", "guard: always", 1, 22)+
		node(guarded+"0", "guard: always")+node(guarded+"1", "guard: always")+node(guarded+"2", "guard: always"))
	seeds := map[string][]*unstructured.Unstructured{}
	for _, object := range objects {
		seeds[object.GetKind()] = append(seeds[object.GetKind()], object)
	}
	return &changer{t: t, cluster: c, random: random, seeds: seeds}
}

// start makes changes until stop is called.
func (c *changer) start() (stop func()) {
	changes := []func(context.Context) error{c.node, c.node, c.guardedNode, c.firewall, c.replaceGuard,
		c.dnsRecord, c.comeAndGo, c.replica, c.decision, c.ingressSet, c.tamper, c.replacePod, c.replacePod, c.replacePod, c.replacePod}
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-stopping:
				return
			case <-time.After(changeEvery):
				c.try(pick(c.random, changes...))
			}
		}
	}()
	stop = sync.OnceFunc(func() { close(stopping); <-done })
	c.t.Cleanup(stop)
	return stop
}

// try takes any failure but a refusal for the API server being down, or the object being absent just now.
func (c *changer) try(change func(context.Context) error) {
	c.busy.Lock()
	defer c.busy.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	switch err := change(ctx); {
	case err == nil:
		c.accepted.Add(1)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		c.t.Errorf("the test made an invalid change: %v", err)
	}
	c.tried.Add(1)
}

// await returns when that many more changes have been tried.
func (c *changer) await(count int) {
	c.t.Helper()
	goal := c.tried.Load() + int64(count)
	until(c.t, "more changes", func() bool { return c.tried.Load() >= goal })
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	testenv.EventuallyEqual(t, what, true, condition)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *changer) apply(ctx context.Context, manifests string) error {
	objects, err := manifest.Parse([]byte(manifests))
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return c.cluster.Client.ApplyObjects(ctx, local.Overwrite, objects...)
}

func (c *changer) delete(ctx context.Context, kind, namespace, name string) error {
	resource, err := c.cluster.Client.Resource(ctx, kind, namespace)
	if err != nil {
		return err
	}
	return resource.Delete(ctx, name, metav1.DeleteOptions{})
}

func (c *changer) patch(ctx context.Context, kind, namespace, name, patch string, subresource ...string) error {
	resource, err := c.cluster.Client.Resource(ctx, kind, namespace)
	if err != nil {
		return err
	}
	_, err = resource.Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	return err
}

func (c *changer) zone() string { return "zone: " + pick(c.random, "east", "west", "north") }

func (c *changer) node(ctx context.Context) error {
	name := fmt.Sprint("node-", c.random.IntN(5))
	if c.random.IntN(4) == 0 {
		return c.delete(ctx, "nodes", "", name)
	}
	return c.apply(ctx, node(name, c.zone()))
}

func (c *changer) guardedNode(ctx context.Context) error {
	return c.apply(ctx, node(fmt.Sprint(guarded, c.random.IntN(3)), "guard: always, "+c.zone()))
}

// firewall draws from so few orders that rules collide.
func (c *changer) firewall(ctx context.Context) error {
	name := fmt.Sprint("firewall-", c.random.IntN(3))
	if c.random.IntN(4) == 0 {
		return c.delete(ctx, firewalls, "", name)
	}
	return c.apply(ctx, firewall(name, c.zone(), 1+c.random.IntN(4), 8000+c.random.IntN(1000)))
}

// replaceGuard keeps the guarded nodes selected, but only for somebody who sees both steps in order.
func (c *changer) replaceGuard(ctx context.Context) error {
	next := c.random.IntN(2)
	if err := c.apply(ctx, firewall(fmt.Sprint("guard-", next), "guard: always", 10+next, 1+c.random.IntN(1000))); err != nil {
		return err
	}
	return c.delete(ctx, firewalls, "", fmt.Sprint("guard-", 1-next))
}

func (c *changer) dnsRecord(ctx context.Context) error {
	condition := func(name string) string {
		return fmt.Sprintf(`{"type": %q, "status": %q, "reason": "Checked", "message": "check %d", "lastTransitionTime": "2026-01-05T03:12:00Z"}`,
			name, pick(c.random, "True", "True", "False"), c.random.IntN(1000))
	}
	record := pick(c.random, c.seeds["DNSRecord"]...)
	return c.patch(ctx, "dnsrecords", record.GetNamespace(), record.GetName(),
		`{"status": {"conditions": [`+condition("Ready")+", "+condition("Healthy")+`]}}`, "status")
}

// comeAndGo deletes one of the examples' objects, puts it back, or does both.
func (c *changer) comeAndGo(ctx context.Context) error {
	kind := pick(c.random, "DNSRecord", "DNSRecord", "DNSPolicy", "Gateway", "Policy", "PlacementBinding")
	object, roll := pick(c.random, c.seeds[kind]...), c.random.IntN(4)
	if roll < 2 {
		if err := c.delete(ctx, kind, object.GetNamespace(), object.GetName()); roll == 0 {
			return err
		}
	}
	return c.cluster.Client.ApplyObjects(ctx, local.Overwrite, object)
}

func (c *changer) replica(ctx context.Context) error {
	return c.patch(ctx, "policies", pick(c.random, "frankfurt", "osaka", "toronto"), "policies.etcd-encryption",
		fmt.Sprintf(`{"status": {"compliant": %q}}`, pick(c.random, "Compliant", "NonCompliant", "Pending")), "status")
}

func (c *changer) decision(ctx context.Context) error {
	return c.patch(ctx, "placementdecisions", "policies", pick(c.random, "production-1", "production-2"),
		fmt.Sprintf(`{"status": {"decisions": [{"clusterName": %q, "reason": ""}]}}`, pick(c.random, "frankfurt", "osaka", "toronto")), "status")
}

func (c *changer) ingressSet(ctx context.Context) error {
	var ingresses []string
	for _, i := range c.random.Perm(3)[:1+c.random.IntN(3)] {
		ingresses = append(ingresses, fmt.Sprintf(
			`{"name": "shop-%d", "spec": {"defaultBackend": {"service": {"name": "shop", "port": {"number": %d}}}}}`, i, 8000+c.random.IntN(3)))
	}
	return c.patch(ctx, "ingresssets", "web", "shop", `{"spec": {"ingresses": [`+strings.Join(ingresses, ", ")+`]}}`)
}

// tamper damages a target, but too seldom for it to turn contested.
func (c *changer) tamper(ctx context.Context) error {
	if c.tampered++; c.tampered%8 != 0 {
		return c.node(ctx)
	}
	if c.random.IntN(2) == 0 {
		return c.delete(ctx, nodeStates, testenv.FirewallNamespace, fmt.Sprint("node-", c.random.IntN(5)))
	}
	return c.patch(ctx, firewalls, "", fmt.Sprint("firewall-", c.random.IntN(3)), `{"status": {"syncStatus": null}}`, "status")
}
