package testenv_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/examples"
	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

func TestEachDatabaseIsEmpty(t *testing.T) {
	for range 2 {
		conn, err := pgx.Connect(t.Context(), testenv.Postgres(t))
		ensure.OK(t, err)
		// The connection stays open: it must not stop the database from being dropped.
		_, err = conn.Exec(t.Context(), "CREATE TABLE only_once ()")
		ensure.OK(t, err)
	}
}

func TestEachNATSIsEmpty(t *testing.T) {
	for _, name := range []string{"first", "second"} {
		conn, err := nats.Connect(testenv.NATS(t))
		ensure.OK(t, err)
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		ensure.OK(t, err)
		// One server would refuse two streams on the same subject.
		_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{"same"}})
		ensure.OK(t, err)
	}
}

func TestTheExamplesFitTheCRDs(t *testing.T) {
	cluster := testenv.SharedKube(t, "dnspolicy", "firewall", "placement", "transitions")
	cluster.ApplyFS(t, deploy.CRDs)
	cluster.ApplyFS(t, examples.FS)
	for kind, want := range map[string]int{"dnspolicies.kuadrant.io": 2, "DNSRecord": 4, "nodes": 4, "ingressnodefirewall": 3} {
		if got := len(cluster.List(t, kind, "")); got != want {
			t.Errorf("%s: got %d objects, want %d", kind, got, want)
		}
	}
	if got := cluster.Patch(t, "node", "db-1", "metadata: {labels: {zone: null}}").GetLabels(); len(got) != 1 || got["role"] != "database" {
		t.Errorf("the patched labels are %v, want only the role", got)
	}
}

func TestAServiceAccountHasOnlyItsRoles(t *testing.T) {
	cluster := testenv.SharedKube(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: reader, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: %[1]s}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader, namespace: %[1]s}]
`, namespace))
	_, kubeconfig := cluster.ServiceAccount(t, namespace, "reader")
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	ensure.OK(t, err)
	client, err := local.NewClient(config)
	ensure.OK(t, err)
	list := func(kind string) error {
		resource, err := client.Resource(t.Context(), kind, namespace)
		ensure.OK(t, err)
		_, err = resource.List(t.Context(), metav1.ListOptions{})
		return err
	}
	testenv.Eventually(t, "the role to apply", func() error { return list("configmap") })
	if err := list("node"); !apierrors.IsForbidden(err) {
		t.Errorf("listing nodes gave %v, want Forbidden", err)
	}
}

// failure captures what a test would have failed with.
type failure struct {
	testing.TB
	message chan string
}

func (f failure) Fatalf(format string, args ...any) {
	f.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAFailedWaitSaysWhatAndWhy(t *testing.T) {
	f := failure{t, make(chan string)}
	go testenv.EventuallyWithin(f, time.Millisecond, "rain", func() error { return errors.New("the sky is clear") })
	if got, want := <-f.message, "waited 1ms for rain: the sky is clear"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
