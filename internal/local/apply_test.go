package local_test

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/examples"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

func TestManifests(t *testing.T) {
	t.Parallel()
	cluster := testenv.Kube(t)
	ensure.OK(t, cluster.Client.InstallCRDs(t.Context()))
	ensure.OK(t, cluster.Client.Apply(t.Context(), local.KeepExisting, examples.FS))
	const record = "shop/storefront-www"
	conditions := func() int {
		list, _, _ := unstructured.NestedSlice(cluster.Get(t, "dnsrecord", record).Object, "status", "conditions")
		return len(list)
	}

	t.Run("status and owners are filled in", func(t *testing.T) {
		if got := conditions(); got != 2 {
			t.Errorf("the record has %d conditions, want 2", got)
		}
		owner := cluster.Get(t, "dnsrecord", record).GetOwnerReferences()[0]
		if want := cluster.Get(t, "dnspolicy", "shop/web").GetUID(); owner.UID != want {
			t.Errorf("the owner's UID is %q, want %q", owner.UID, want)
		}
	})

	t.Run("only Overwrite undoes edits", func(t *testing.T) {
		cluster.PatchStatus(t, "dnsrecord", record, "status: {conditions: []}")
		cluster.Delete(t, "node", "db-1")
		ensure.OK(t, cluster.Client.Apply(t.Context(), local.KeepExisting, examples.FS))
		if conditions() != 0 || cluster.Get(t, "node", "db-1") == nil {
			t.Error("KeepExisting must keep the edit, and create the missing node")
		}
		ensure.OK(t, cluster.Client.Apply(t.Context(), local.Overwrite, examples.FS))
		if conditions() != 2 {
			t.Error("Overwrite kept the edit")
		}
	})

	const dependent = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: dependent
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner}]
`
	t.Run("a missing owner is named", func(t *testing.T) {
		err := cluster.Client.Apply(t.Context(), local.Overwrite, fstest.MapFS{"a.yaml": {Data: []byte(dependent)}})
		if err == nil || !strings.Contains(err.Error(), "its owner ConfigMap owner is neither") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("an owner may come later, and is collected with its dependent", func(t *testing.T) {
		cluster.Apply(t, dependent+"---\n# empty\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: owner}")
		ensure.OK(t, cluster.StartControllerManager(t.Context(), "garbage-collector-controller"))
		if cluster.Get(t, "configmap", "dependent") == nil {
			t.Fatal("the dependent is missing")
		}
		cluster.Delete(t, "configmap", "owner")
		testenv.Eventually(t, "the dependent to be collected", func() error {
			if cluster.Get(t, "configmap", "dependent") != nil {
				return errors.New("it is still there")
			}
			return nil
		})
	})
}
