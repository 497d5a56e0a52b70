package present

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/platform/kube"
)

// parallelLists keeps a slow link busy, and stays within what an API server gives one user.
const parallelLists = 12

// object is what is held of one: as much as the watcher would send.
type object struct {
	change event.Change
	labels map[string]string
	// selector finds the Pods of a Service or a built-in workload.
	selector string
	// whole is nil where no edit is looked for.
	whole *kube.Packed
	// lastSeen orders the repeats of a Warning Event, which share a key.
	lastSeen string
}

// covers reports whether a list holds all that another would.
func covers(a, b kube.Selection) bool {
	within := func(wide, narrow string) bool { return wide == "" || wide == narrow }
	fields := within(a.Fields, b.Fields) || a.Fields == warnings && b.Fields == warningsOutsideNamespaces
	return a.API == b.API && within(a.Namespace, b.Namespace) && within(a.Labels, b.Labels) && fields
}

// unlisted leaves out what has been listed, what another of the selections covers, and kinds that have failed.
func (c *Cluster) unlisted(selections []kube.Selection) []kube.Selection {
	var needed []kube.Selection
	for _, selection := range selections {
		coversIt := func(other kube.Selection) bool { return covers(other, selection) }
		hopeless := c.failed[selection.API.Kind] != nil || slices.Contains(c.refused, selection)
		if hopeless || slices.ContainsFunc(c.listed, coversIt) || slices.ContainsFunc(needed, coversIt) {
			continue
		}
		needed = slices.DeleteFunc(needed, func(other kube.Selection) bool { return covers(selection, other) })
		needed = append(needed, selection)
	}
	return needed
}

// list reads selections side by side. A failure costs only its own kind.
func (c *Cluster) list(ctx context.Context, selections []kube.Selection) {
	needed := c.unlisted(selections)
	// Pods take longest, so they must not wait for a turn.
	slices.SortStableFunc(needed, func(a, b kube.Selection) int { return rank(a) - rank(b) })
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for _, selection := range needed {
		group.Go(func() error {
			err := c.read(ctx, selection)
			c.mu.Lock()
			defer c.mu.Unlock()
			switch {
			case err == nil:
				c.listed = append(c.listed, selection)
			case apierrors.IsForbidden(err) && c.isExtra(selection):
				c.refused = append(c.refused, selection)
			default:
				c.failed[selection.API.Kind] = err
			}
			return nil
		})
	}
	_ = group.Wait() // each has noted its own failure
}

// isExtra is true of a look at all namespaces, for a question about one.
func (c *Cluster) isExtra(selection kube.Selection) bool {
	return selection.API.Namespaced && selection.Namespace == "" && !c.askedOfAll &&
		!strings.HasPrefix(selection.Fields, "metadata.name=")
}

func rank(selection kube.Selection) int {
	if selection.API.Kind == podKind {
		return 0
	}
	return 1
}

// read trims each object as its page arrives.
func (c *Cluster) read(ctx context.Context, selection kube.Selection) error {
	trimmer := c.judging.Trimmer(selection.API.Kind)
	return c.client.List(ctx, selection, func(item kube.Item) error {
		o, err := keep(selection.API.Kind, item, trimmer)
		if err != nil {
			return err
		}
		c.Objects.Add(1)
		c.mu.Lock()
		defer c.mu.Unlock()
		if earlier := c.objects[o.change.Key]; earlier == nil || earlier.lastSeen <= o.lastSeen {
			c.objects[o.change.Key] = o
		}
		return nil
	})
}

func keep(kind event.GroupKind, item kube.Item, trimmer *trim.Trimmer) (*object, error) {
	o := &object{labels: item.Meta().GetLabels()}
	if mayBeEdited(kind, item.Meta()) {
		whole, err := item.Pack()
		if err != nil {
			return nil, err
		}
		o.whole = &whole
	}
	fields, err := item.ForTrimming(trimmer.Narrow)
	if err != nil {
		return nil, err
	}
	o.selector = selectorOf(kind, fields.Unstructured)
	o.lastSeen, _ = fields.Object["lastTimestamp"].(string)
	o.change = trimmer.Finish(fields.Unstructured, fields.Trimmed)
	return o, nil
}

// mayBeEdited is false for what only controllers write, and for kinds that are large and no workload's dependency.
func mayBeEdited(kind event.GroupKind, meta metav1.Object) bool {
	switch kind.Kind {
	case "Pod":
		return metav1.GetControllerOfNoCopy(meta) == nil
	case "Event", "EndpointSlice", "Node", "CustomResourceDefinition":
		return false
	}
	return true
}

// selectorOf returns "" for an object that selects no Pods, or whose way of selecting them is not known.
func selectorOf(kind event.GroupKind, object *unstructured.Unstructured) string {
	if kind == serviceKind {
		set, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector")
		return labels.Set(set).String()
	}
	if kind.Group != "apps" && kind.Group != "batch" {
		return ""
	}
	var selector metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(object.Object, "spec", "selector")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil {
		return ""
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return ""
	}
	return parsed.String()
}
