package deploy_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/deploy"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/projection/ingress"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/query/plan"
	"github.com/statusfold/statusfold/test/testenv"
)

var ingressSets = flag.Int("ingress-sets", 240, "how many IngressSets to put to plan and to the API server")

// setMaker writes an IngressSet that is valid, but for one place where it takes an odd value.
type setMaker struct {
	*rand.Rand
	untilOdd int
}

// pick returns one of the usual values or, when their turn has come, of those after the "|".
func (m *setMaker) pick(values ...string) string {
	usual, odd, _ := strings.Cut(strings.Join(values, "\x00"), "\x00|\x00")
	if m.untilOdd--; m.untilOdd == 0 && odd != "" {
		usual = odd
	}
	choices := strings.Split(usual, "\x00")
	return choices[m.IntN(len(choices))]
}

func (m *setMaker) host() string {
	return m.pick("shop.example", "'*.example'", "a", "|", "''", "'*'", "'a.*.example'", "'*a.example'", "Shop.example", "192.0.2.1", "192.0.02.1",
		"'::1'", "shop.example.", "'shop.example:80'", "a_b.example", "bücher.example", strings.Repeat("a", 64)+".example", strings.Repeat("a.", 127)+"a")
}

func (m *setMaker) backend(old bool) string {
	name := m.pick("shop", "a-1", "|", "''", "1shop", "a.b", "Shop", strings.Repeat("a", 64))
	port := m.pick("80", "65535", "http", "|", "0", "-1", "65536", "'8080'", "''", "HTTP", "a--b", "a-port-of-16-chr")
	service := fmt.Sprintf("serviceName: %s, servicePort: %s", name, port)
	if !old {
		field := map[bool]string{true: "number", false: "name"}[strings.Trim(port, "-0123456789") == ""]
		service = fmt.Sprintf("service: {name: %s, port: {%s: %s%s}}", name, field, port, m.pick("", "|", map[string]string{"name": ", number: 80", "number": ", name: http"}[field]))
	}
	if m.IntN(3) > 0 {
		return "{" + m.pick(service, "|", "", service+", resource: {kind: Bucket, name: a}") + "}"
	}
	return fmt.Sprintf("{resource: {%s kind: %s, name: %s}}", m.pick("", "apiGroup: example.com,", "|", "apiGroup: '',", "apiGroup: A_B,"),
		m.pick("Bucket", "|", "''", "a/b", "'..'"), m.pick("assets", "|", "''", "'.'", "'50%'", "'A b'"))
}

func (m *setMaker) labels() string {
	return m.pick("{}", "{example.com/team: pay}", "|", "{'a b': c}", "{a: 'b c'}", "{Example.com/a: b}", "{a/b/c: d}", "{'': a}", "{a: "+strings.Repeat("b", 64)+"}",
		"{a: "+strings.Repeat("b", 256<<10-100)+"}")
}

func (m *setMaker) entry(name string) string {
	old := m.IntN(3) == 0
	version, fallback := "v1", "defaultBackend"
	if old {
		version, fallback = "v1beta1", "backend"
	}
	path := fmt.Sprintf("{path: %s, %s backend: %s}", m.pick("/", "/api/v1", "|", "''", "api", "//", "/a/./b", "/a/../b", "/a/..", "/a/.", "/a%2fb", "/a%2Fb", "'/a(/|$)(.*)'", "'/a b'"),
		m.pick("pathType: Prefix,", "pathType: Exact,", "pathType: ImplementationSpecific,", "", "|", "pathType: prefix,", "pathType: '',"), m.backend(old))
	rules := fmt.Sprintf("rules: [{host: %s, %s}]", m.host(), m.pick("http: {paths: ["+path+"]}", "|", "", "http: {}", "http: {paths: []}"))
	if m.IntN(4) == 0 {
		rules = fallback + ": " + m.backend(old)
	}
	class := m.pick("", "ingressClassName: edge,", "|", "ingressClassName: '',", "ingressClassName: Edge,", "ingressClassName: nginx,")
	annotations := m.pick("{kubernetes.io/ingress.class: edge}", m.labels(), "|", "{kubernetes.io/ingress.class: ''}", "{kubernetes.io/ingress.class: nginx}")
	return fmt.Sprintf("{name: %s, version: %s, labels: %s, annotations: %s, %s spec: {%s tls: [{hosts: [%s], secretName: %s}], %s}}",
		m.pick(name, "|", "Api", "''", "a/b", "a.b"), version, m.labels(), annotations, m.pick("", "|", "annotation: {},"),
		class, m.host(), m.pick("cert", "''", "|", "other/cert", "Cert"), m.pick(rules, "|", "", "rules: []"))
}

func (m *setMaker) set(namespace string) string {
	entries := m.entry("api")
	if m.IntN(4) == 0 {
		entries += ", " + m.entry("www")
	}
	return fmt.Sprintf("{apiVersion: statusfold.io/%s, kind: IngressSet, metadata: {name: %s, namespace: %s, labels: %s, %s}, spec: {annotations: %s, %s ingresses: [%s]}}",
		m.pick("v1alpha1", "|", "v1"), m.pick("shop", "|", "Shop", "a_b", "a.b", strings.Repeat("a", 64)), namespace, m.labels(),
		m.pick("", "|", "label: {}", "finalizers: ['a b']", "annotations: {'a b': c}"), m.labels(), m.pick("", "force: true,", "|", "forced: true,", "force: 'yes'", "ingress: [],"), entries)
}

func TestWhatPlanPassesTheAPIServerAccepts(t *testing.T) {
	cluster := testenv.SharedKube(t)
	cluster.ApplyFS(t, deploy.CRDs)
	namespace := cluster.Namespace(t)
	create := func(object *unstructured.Unstructured) error {
		_, err := cluster.Resource(t, object.GroupVersionKind().GroupKind().String(), namespace).
			Create(t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
		return err
	}
	var passed, rejected int
	for seed := range uint64(*ingressSets) {
		maker := &setMaker{Rand: rand.New(rand.NewPCG(seed, 1)), untilOdd: int(seed % 40)}
		text := maker.set(namespace)
		objects, err := manifest.Decode("set", strings.NewReader(text))
		if err != nil {
			continue
		}
		result, err := plan.Fold(objects, plan.Options{})
		if err != nil {
			continue
		}
		verdict := result.Items[len(result.Items)-1]
		byServer := errors.Join(create(objects[0].Unstructured), createMembers(t, text, create))
		switch message := verdict.Notes.Conditions[0].Message; {
		case !verdict.InError():
			if passed++; byServer != nil {
				t.Errorf("plan passes %.2000s\nbut the server says: %.500s", text, byServer)
			}
		case strings.Contains(message, "was refused") || len(result.Refused) > 0:
			if rejected++; byServer == nil {
				t.Errorf("the server accepts %.2000s\nbut plan says: %.500s", text, message)
			}
		}
	}
	if t.Logf("%d passed, and %d were rejected", passed, rejected); min(passed, rejected) < *ingressSets/5 {
		t.Error("too few of either to prove much")
	}
}

// createMembers sends the Ingresses as a writer would, from the folds alone.
func createMembers(t *testing.T, set string, create func(*unstructured.Unstructured) error) (err error) {
	p := ingress.New()
	log := foldtest.New(t, p)
	log.Apply(strings.Replace(set, "metadata: {", "metadata: {uid: u1, ", 1))
	for _, out := range log.Outputs() {
		if out.Role != fold.RoleObject {
			continue
		}
		var notes fold.Notes
		if err := json.Unmarshal(out.Notes, &notes); err != nil {
			t.Fatal(err)
		}
		sent, mergeErr := p.Generators[0].Merge(nil, log.Object(fold.RoleObject, out.Key), notes.Detail)
		if mergeErr != nil {
			t.Fatal(mergeErr)
		}
		err = errors.Join(err, create(sent))
	}
	return err
}
