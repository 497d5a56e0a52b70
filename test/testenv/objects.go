package testenv

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// These helpers take a kind or plural ("dnspolicy", "Node") and a key: "shop/web",
// or "node-a" for a cluster-scoped object. They do not use the test's context,
// so that they also work in its cleanups.

// Apply applies YAML documents with their status, filling in owners' UIDs.
func (c *Cluster) Apply(tb testing.TB, manifests string) {
	tb.Helper()
	objects, err := manifest.Parse([]byte(manifests))
	ensure.OK(tb, err)
	ensure.OK(tb, c.Client.ApplyObjects(context.Background(), local.Overwrite, objects...))
}

// Namespace creates a namespace that no other test has, and returns its name.
func (c *Cluster) Namespace(tb testing.TB) string {
	tb.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:10])
	c.Apply(tb, "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+name+"}")
	return name
}

// Resource returns the dynamic client for a kind, in one namespace or, with "", in all.
func (c *Cluster) Resource(tb testing.TB, kind, namespace string) dynamic.ResourceInterface {
	tb.Helper()
	resource, err := c.Client.Resource(context.Background(), kind, namespace)
	ensure.OK(tb, err)
	return resource
}

// Get returns an object, or nil if there is none.
func (c *Cluster) Get(tb testing.TB, kind, key string) *unstructured.Unstructured {
	tb.Helper()
	resource, name := c.locate(tb, kind, key)
	object, err := resource.Get(context.Background(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	ensure.OK(tb, err)
	return object
}

// List returns a kind's objects, in one namespace or, with "", in all.
func (c *Cluster) List(tb testing.TB, kind, namespace string) []unstructured.Unstructured {
	tb.Helper()
	list, err := c.Resource(tb, kind, namespace).List(context.Background(), metav1.ListOptions{})
	ensure.OK(tb, err)
	return list.Items
}

// Patch sends a merge patch, written as YAML or JSON, and returns the result.
func (c *Cluster) Patch(tb testing.TB, kind, key, patch string) *unstructured.Unstructured {
	tb.Helper()
	return c.patch(tb, kind, key, patch)
}

// PatchStatus is Patch on the status subresource. The patch starts at "status".
func (c *Cluster) PatchStatus(tb testing.TB, kind, key, patch string) *unstructured.Unstructured {
	tb.Helper()
	return c.patch(tb, kind, key, patch, "status")
}

// Delete deletes an object, which must exist.
func (c *Cluster) Delete(tb testing.TB, kind, key string) {
	tb.Helper()
	resource, name := c.locate(tb, kind, key)
	ensure.OK(tb, resource.Delete(context.Background(), name, metav1.DeleteOptions{}))
}

func (c *Cluster) patch(tb testing.TB, kind, key, patch string, subresource ...string) *unstructured.Unstructured {
	tb.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	ensure.OK(tb, err)
	resource, name := c.locate(tb, kind, key)
	object, err := resource.Patch(context.Background(), name, types.MergePatchType, body,
		metav1.PatchOptions{FieldManager: "testenv"}, subresource...)
	ensure.OK(tb, err)
	return object
}

func (c *Cluster) locate(tb testing.TB, kind, key string) (resource dynamic.ResourceInterface, name string) {
	tb.Helper()
	namespace, name, namespaced := strings.Cut(key, "/")
	if !namespaced {
		namespace, name = metav1.NamespaceDefault, key
	}
	return c.Resource(tb, kind, namespace), name
}

// FirewallNamespace is the released default of --firewall-namespace.
const FirewallNamespace = "ingress-node-firewall-system"
