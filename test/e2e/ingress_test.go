package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	admission "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

func backend(service string) string {
	return "{defaultBackend: {service: {name: " + service + ", port: {number: 80}}}}"
}

func setYAML(namespace, name string, ingresses ...string) string {
	var entries []string
	for _, ingress := range ingresses {
		entries = append(entries, "{name: "+ingress+", spec: "+backend("ours")+"}")
	}
	return fmt.Sprintf("{apiVersion: statusfold.io/v1alpha1, kind: IngressSet, metadata: {name: %s, namespace: %s}, spec: {ingresses: [%s]}}",
		name, namespace, strings.Join(entries, ", "))
}

func foreignYAML(namespace, name string) string {
	return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, namespace: %s}, spec: %s}", name, namespace, backend("theirs"))
}

// refuseLate installs a webhook that passes every dry run, and refuses to create an
// Ingress whose name ends in "-refused". It calls before each time that it does.
func refuseLate(t *testing.T, kube *testenv.Cluster, namespace string, before func(name string)) {
	t.Helper()
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admission.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		called.Store(true)
		review.Response = &admission.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if strings.HasSuffix(review.Request.Name, "-refused") && !*review.Request.DryRun {
			before(review.Request.Name)
			review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: "that host is taken"}
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	kube.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: hosts.example.com
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE]}]
`, namespace, server.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	testenv.EventuallyEqual(t, "the webhook is in use", true, func() bool {
		kube.Apply(t, foreignYAML(namespace, "probe"))
		kube.Delete(t, "ingress", namespace+"/probe")
		return called.Load()
	})
}

func TestIngress(t *testing.T) {
	t.Parallel()
	kube := sharedKube(t)
	ns := kube.Namespace(t)
	refuseLate(t, kube, ns, func(name string) {
		if name == "swap-refused" { // between the attempt's first creation and its rollback
			kube.Delete(t, "ingress", ns+"/swap-first")
			kube.Apply(t, foreignYAML(ns, "swap-first"))
		}
	})
	p := pipeline.Start(t, only(kube, "ingress"))
	const service = "{.spec.defaultBackend.service.name}"
	const writes = `SELECT name, verb, outcome FROM audit.writes WHERE kind = 'Ingress' AND name LIKE $1 ORDER BY at`
	reason := condition("Ready", "reason")
	s := steps{t}

	s.run("a foreign Ingress is left untouched and named, until force adopts it", func(t *testing.T) {
		kube.Apply(t, foreignYAML(ns, "shop-api"))
		before := field(t, kube.Get(t, "ingress", ns+"/shop-api"), version)
		p.WaitFor(`SELECT count(*) FROM audit.events WHERE name = 'shop-api'`, nil, "1")
		kube.Apply(t, setYAML(ns, "shop", "shop-admin", "shop-api"))
		waitField(t, kube, "ingressset", ns+"/shop", reason, "NotOwned")
		contains(t, field(t, kube.Get(t, "ingressset", ns+"/shop"), condition("Ready", "message")), "shop-api")
		expectField(t, kube, "ingress", ns+"/shop-api", version, before)
		expectField(t, kube, "ingress", ns+"/shop-admin", service, absent)

		kube.Patch(t, "ingressset", ns+"/shop", `{spec: {force: true}}`)
		waitField(t, kube, "ingressset", ns+"/shop", reason, "Applied")
		expectField(t, kube, "ingress", ns+"/shop-api", service+" {.metadata.ownerReferences[*].name}", "ours shop")
	})

	s.run("an edit is repaired, and what others add is kept", func(t *testing.T) {
		kube.Patch(t, "ingress", ns+"/shop-api", `{metadata: {annotations: {theirs: kept}}, spec: `+backend("edited")+`}`)
		waitField(t, kube, "ingress", ns+"/shop-api", service+" {.metadata.annotations.theirs}", "ours kept")
	})

	s.run("a stopped set changes nothing, and a dropped Ingress goes once it runs", func(t *testing.T) {
		kube.Patch(t, "ingressset", ns+"/shop", `{spec: {ingresses: [{name: shop, spec: `+backend("ours")+`}]}}`)
		waitField(t, kube, "ingressset", ns+"/shop", reason, "ReservedName")
		p.Folded()
		expectField(t, kube, "ingress", ns+"/shop-admin", service, "ours")
		kube.Patch(t, "ingressset", ns+"/shop", `{spec: {ingresses: [{name: shop-api, spec: `+backend("ours")+`}]}}`)
		waitField(t, kube, "ingress", ns+"/shop-admin", service, absent)
		waitField(t, kube, "ingressset", ns+"/shop", reason, "Applied")
	})

	s.run("deleting a set removes its Ingresses, with no garbage collector", func(t *testing.T) {
		kube.Delete(t, "ingressset", ns+"/shop")
		waitField(t, kube, "ingress", ns+"/shop-api", service, absent)
		p.WaitFor(`SELECT name FROM statusfold.sync`, nil)
	})

	s.run("the dry run stops a set before its first Ingress", func(t *testing.T) {
		kube.Apply(t, strings.Replace(setYAML(ns, "dry", "dry-first", "dry-second"), "dry-second, spec: "+backend("ours"), "dry-second, spec: "+backend("Not_A_Name"), 1))
		waitField(t, kube, "ingressset", ns+"/dry", reason+" {.status.refused.name}", "Invalid dry-second")
		p.Expect(writes, []any{"dry-%"})
		repair := filepath.Join(t.TempDir(), "repair.yaml")
		if err := os.WriteFile(repair, []byte(setYAML(ns, "dry", "dry-first", "dry-second")), 0o644); err != nil {
			t.Fatal(err)
		}
		contains(t, statusfold(t, p, "plan", "--live", "--check", "-f", repair, "--cluster", p.Cluster), "Waiting for dry-first, dry-second")
		// A new generation is tried at once, whatever the back-off.
		kube.Apply(t, setYAML(ns, "dry", "dry-first", "dry-second"))
		waitField(t, kube, "ingressset", ns+"/dry", reason+"{.status.refused}", "Applied")
	})

	s.run("a rollback does not delete an Ingress that was recreated", func(t *testing.T) {
		kube.Apply(t, setYAML(ns, "swap", "swap-first", "swap-refused"))
		p.WaitFor(writes, []any{"swap-%"}, "swap-first create ok", "swap-refused create error", "swap-first delete conflict")
		expectField(t, kube, "ingress", ns+"/swap-first", service, "theirs")
	})

	s.run("a refused second Ingress leaves no first one, and is retried only after a back-off", func(t *testing.T) {
		attempt := []string{"late-first create ok", "late-refused create error", "late-first delete ok"}
		kube.Apply(t, setYAML(ns, "late", "late-first", "late-refused"))
		waitField(t, kube, "ingressset", ns+"/late", reason, "Invalid")
		contains(t, field(t, kube.Get(t, "ingressset", ns+"/late"), condition("Ready", "message")), "that host is taken")
		expectField(t, kube, "ingress", ns+"/late-first", service, absent)
		kube.Patch(t, "ingressset", ns+"/late", `{metadata: {labels: {an: event}}}`)
		p.WaitFor(writes, []any{"late-%"}, append(attempt, attempt...)...)
		p.Expect(`SELECT max(at) - min(at) >= '10 s' FROM audit.writes WHERE name = 'late-refused'`, nil, "true")
	})
}
