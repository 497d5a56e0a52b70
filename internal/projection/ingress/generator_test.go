package ingress_test

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/fold/target"
	"github.com/statusfold/statusfold/internal/projection/ingress"
)

var generator = ingress.New().Generators[0]

func merge(log *foldtest.Log, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return generator.Merge(live, log.Object(fold.RoleObject, apiKey), log.Notes(fold.RoleObject, apiKey).Detail)
}

// write does the writer's job for the Ingress api, and checks that once is enough for it and for the fold.
func write(t foldtest.T, log *foldtest.Log, live *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	before := live.DeepCopy()
	sent, err := merge(log, live)
	if err != nil || !reflect.DeepEqual(before, live) {
		t.Fatalf("the merge gave %v, and left its argument as %v", err, live)
	}
	if sent == nil {
		sent = live
	}
	if again, err := merge(log, sent); again != nil || err != nil || !generator.Owns(sent) {
		t.Fatalf("after %v, the merge gives %v, %v, and Owns %v", sent, again, err, generator.Owns(sent))
	}
	document, _ := sent.MarshalJSON()
	log.Apply(string(document))
	if got := ready(log, shop); got.Reason != "Applied" {
		t.Fatalf("after %v, the set is %+v", sent, got)
	}
	return sent
}

func TestMergeDropsOursAndKeepsOthers(t *testing.T) {
	log := foldtest.New(t, ingress.New())
	log.Apply(set{ingresses: "{name: api, labels: {old: a}, annotations: {old: a}, spec: {tls: [{secretName: s}], " + backend + "}}"}.String())
	object := write(t, log, nil)
	object.SetFinalizers([]string{"example.com/theirs"})
	for _, field := range []string{"metadata.labels.theirs", "metadata.annotations.theirs", "spec.ingressClassName"} {
		if err := unstructured.SetNestedField(object.Object, "b", strings.Split(field, ".")...); err != nil {
			t.Fatal(err)
		}
	}
	if sent, err := merge(log, object); sent != nil || err != nil {
		t.Fatalf("additions are taken for drift: %v, %v", sent, err)
	}

	log.Apply(set{}.String())
	if got := ready(log, shop); got.Reason != "Pending" {
		t.Errorf("with fields still to drop, the set is %+v", got)
	}
	got := write(t, log, object)
	unstructured.RemoveNestedField(got.Object, "metadata", "annotations", ingress.AppliedAnnotation)
	want := foldtest.Parse(t, live("api", strings.Replace(madeBy("shop"), "{", "{theirs: b, ", 1)+
		", annotations: {theirs: b}, finalizers: [example.com/theirs]", backend+", ingressClassName: b"))
	delete(want.Object, "status")
	if !target.Equivalent(got.Object, want.Object) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestOnlyForceTakesAForeignIngress(t *testing.T) {
	foreign := foldtest.Parse(t, live("api", "ownerReferences: [{apiVersion: v1, kind: Service, name: s, uid: u, controller: true}]", ""))
	log := foldtest.New(t, ingress.New())
	log.Apply(set{}.String())
	if sent, err := merge(log, foreign); sent != nil || err == nil {
		t.Errorf("without force, got %v, %v", sent, err)
	}
	log.Apply(set{spec: "force: true"}.String())
	if owners := write(t, log, foreign).GetOwnerReferences(); len(owners) != 2 || owners[0].Controller != nil || !*owners[1].Controller {
		t.Errorf("want the old owner kept, and the set as the one controller: %v", owners)
	}
}

func TestOneWriteSettlesAnyEdit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return foldtest.Pick(t, choices...) }
		metadata := func() string {
			return pick("", "a: b", "a: ''", "a: c, d: e", ingress.AppliedAnnotation+": junk", "kubectl.kubernetes.io/last-applied-configuration: x")
		}
		spec := func() string {
			return pick("", backend, "tls: []", "tls: [{secretName: s}], ingressClassName: c", "rules: [{host: h, http: {paths: [{path: /}]}}]")
		}
		log := foldtest.New(t, ingress.New())
		object := foldtest.Pick(t, nil, foldtest.Parse(t, live("api", pick(madeBy("blog"), labelsOf("shop"))+", annotations: {"+metadata()+"}", spec())))
		for range 3 {
			log.Apply(set{spec: "force: true", ingresses: "{name: api, labels: {" + metadata() + "}, annotations: {" + metadata() + "}, spec: {" + spec() + "}}"}.String())
			object = write(t, log, object)
		}
	})
}

func TestOwns(t *testing.T) {
	for metadata, want := range map[string]bool{
		madeBy("shop"):   true,
		"":               false,
		labelsOf("shop"): false,
		strings.Replace(madeBy("shop"), "by: statusfold", "by: helm", 1):     false,
		strings.Replace(madeBy("shop"), "name: shop", "name: blog", 1):       false,
		strings.Replace(madeBy("shop"), "statusfold.io", "other.example", 1): false,
	} {
		if got := generator.Owns(foldtest.Parse(t, live("api", metadata, ""))); got != want {
			t.Errorf("Owns is %v with %s", got, metadata)
		}
	}
}

func TestARenameGetsAHint(t *testing.T) {
	routed := func(name, host, path string) *unstructured.Unstructured {
		return foldtest.Parse(t, live(name, "", "rules: [{host: "+host+", http: {paths: [{path: "+path+"}]}}]"))
	}
	refused, dropped := routed("new", "a", "/"), []*unstructured.Unstructured{routed("host", "b", "/"), routed("path", "a", "/x")}
	if hint := generator.Set.Hint(refused, dropped); hint != "" {
		t.Errorf("with no shared route, got %q", hint)
	}
	if hint := generator.Set.Hint(refused, append(dropped, routed("old", "a", "/"))); !strings.Contains(hint, `two steps: remove "old"`) {
		t.Errorf("got %q", hint)
	}
}
