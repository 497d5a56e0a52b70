package deploy_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/examples"
	"github.com/statusfold/statusfold/internal/fold/target"
	"github.com/statusfold/statusfold/internal/projection/ingress"
	"github.com/statusfold/statusfold/internal/projection/rollup"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/query/plan"
	"github.com/statusfold/statusfold/test/testenv"
)

// The server must accept the examples and what the folds make of them, and prune none of it.
func TestTheExamplesSettleOnARealServer(t *testing.T) {
	cluster := testenv.SharedKube(t, "dnspolicy")
	cluster.ApplyFS(t, deploy.CRDs)
	cluster.ApplyFS(t, examples.FS, "dns.yaml", "ingress.yaml", "rollup-dns.yaml", "rollup-service.yaml")

	var verdicts []string
	for round := range 2 {
		for _, item := range foldOf(t, cluster) {
			if item.Key.GroupKind == ingress.IngressKind {
				if wrote := writeIngress(t, cluster, item); wrote != (round == 0) {
					t.Errorf("round %d: %s was written: %v", round, item.Key, wrote)
				}
				continue
			}
			writeStatus(t, cluster, item)
			if c := item.Notes.Conditions[0]; round == 1 {
				verdicts = append(verdicts, item.Key.String()+" "+c.Type+"="+c.Status+" "+c.Reason)
			}
		}
	}
	for _, want := range []string{
		"IngressSet web/shop Ready=True Applied",
		"StatusRollup records-published Ready=True Active",
		"StatusRollup service-backed Ready=True Active",
		"DNSPolicy shop/web RecordsPublished=True Checked",
		"DNSPolicy shop/api RecordsPublished=False Checked",
		"Service web/api Backed=True Checked",
	} {
		if !slices.Contains(verdicts, want) {
			t.Errorf("%q is not among:\n%s", want, strings.Join(verdicts, "\n"))
		}
	}
}

func foldOf(t *testing.T, cluster *testenv.Cluster) []plan.Item {
	var objects []manifest.Object
	for _, kind := range []string{"ingressset", "ingress", "ingressclass", "statusrollup", "dnspolicy", "dnsrecord", "service", "deployment"} {
		for _, object := range cluster.List(t, kind, "") {
			objects = append(objects, manifest.Object{Unstructured: &object})
		}
	}
	result, err := plan.Fold(objects, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(result.Items, func(item plan.Item) bool { return item.Projection != ingress.Name && item.Projection != rollup.Name })
}

func writeIngress(t *testing.T, cluster *testenv.Cluster, item plan.Item) bool {
	live := cluster.Get(t, "ingress", item.Key.Namespace+"/"+item.Key.Name)
	send, err := ingress.New().Generators[0].Merge(live, item.Object, item.Notes.Detail)
	if err == nil && send != nil {
		_, err = cluster.Resource(t, "ingress", item.Key.Namespace).Create(t.Context(), send, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	}
	if err != nil {
		t.Fatal(err)
	}
	return send != nil
}

func writeStatus(t *testing.T, cluster *testenv.Cluster, item plan.Item) {
	status := item.Object.Object["status"].(map[string]any)
	for _, condition := range target.Objects(status["conditions"]) {
		condition["lastTransitionTime"] = "2026-01-05T03:12:00Z"
	}
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		t.Fatal(err)
	}
	reply := cluster.PatchStatus(t, strings.ToLower(item.Key.Kind), strings.TrimPrefix(item.Key.Namespace+"/"+item.Key.Name, "/"), string(patch))
	for field, want := range status {
		if got, _, _ := unstructured.NestedFieldNoCopy(reply.Object, "status", field); !target.Equivalent(got, want) {
			t.Errorf("%s: status.%s is %v, want %v", item.Key, field, got, want)
		}
	}
}
