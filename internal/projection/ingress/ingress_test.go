package ingress_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/fold/target"
	"github.com/statusfold/statusfold/internal/projection/ingress"
)

const (
	backend = "defaultBackend: {service: {name: api, port: {number: 80}}}"
	api     = "{name: api, spec: {" + backend + "}}"
	admin   = "{name: admin, spec: {" + backend + "}}"
	class   = "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge, labels: {tier: edge}}}"
)

var (
	shop   = ingress.SetKind.Key("web", "shop")
	blog   = ingress.SetKind.Key("web", "blog")
	apiKey = ingress.IngressKind.Key("web", "api")
)

// set is a manifest. By default it is shop, with the Ingress api.
type set struct {
	name, metadata, spec, ingresses, status string
	day                                     int
}

func (s set) String() string {
	name := cmp.Or(s.name, "shop")
	return fmt.Sprintf(`{apiVersion: statusfold.io/v1alpha1, kind: IngressSet, status: {%s}, spec: {ingresses: [%s], %s},
		metadata: {name: %s, namespace: web, uid: uid-%[4]s, generation: 2, creationTimestamp: "2026-01-0%dT00:00:00Z", %s}}`,
		s.status, cmp.Or(s.ingresses, api), s.spec, name, s.day+1, s.metadata)
}

func live(name, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, namespace: web, %s}, spec: {%s},
		status: {loadBalancer: {ingress: [{hostname: lb.example}, {ip: 203.0.113.1}]}}}`, name, metadata, spec)
}

func labelsOf(set string) string {
	return "labels: {app.kubernetes.io/managed-by: statusfold, app.kubernetes.io/name: " + set + "}"
}

func madeBy(set string) string {
	return fmt.Sprintf("%s, ownerReferences: [{apiVersion: statusfold.io/v1alpha1, kind: IngressSet, name: %s, uid: uid-%[2]s, controller: true}]", labelsOf(set), set)
}

func ready(log *foldtest.Log, key fold.Key) fold.Condition {
	return log.Notes(fold.RoleStatus, key).Conditions[0]
}

func names(log *foldtest.Log, role fold.Role) []string {
	var found []string
	for _, out := range log.Outputs() {
		if out.Role == role {
			found = append(found, out.Name)
		}
	}
	return found
}

func TestReady(t *testing.T) {
	const edge = "ingressClassSelector: {matchLabels: {tier: edge}}"
	for name, c := range map[string]struct {
		set             set
		others          string
		reason, message string
	}{
		"absent":               {set{}, "", "Pending", "Waiting for api"},
		"one of two":           {set{ingresses: api + "," + admin}, live("api", madeBy("shop"), backend), "Pending", "Waiting for admin"},
		"held, with no record": {set{}, live("api", madeBy("shop"), backend+", ingressClassName: default"), "Applied", ""},
		"different":            {set{}, live("api", madeBy("shop"), "defaultBackend: {service: {name: old}}"), "Pending", ""},
		"ours, with no owner":  {set{}, live("api", labelsOf("shop"), backend), "Pending", ""},
		"being deleted":        {set{}, live("api", madeBy("shop")+", deletionTimestamp: '2026-01-01T00:00:00Z'", backend), "Pending", ""},
		"empty":                {set{ingresses: " "}, "", "Applied", ""},
		"reserved":             {set{ingresses: api + ", {name: shop}"}, "", "ReservedName", `"shop"`},
		"repeated":             {set{ingresses: api + "," + api}, "", "Invalid", `"api" is repeated`},
		"bad name":             {set{ingresses: "{name: A_b}"}, "", "Invalid", `"A_b" is not a valid name`},
		"no spec":              {set{ingresses: "{name: api}"}, "", "Invalid", "no spec"},
		"unknown version":      {set{ingresses: "{name: api, version: v2}"}, "", "Invalid", `"v2" is unknown`},
		"other version's":      {set{ingresses: "{name: api, spec: {backend: {serviceName: a}}}"}, "", "Invalid", `as v1: unknown field "backend"`},
		"wrong type in spec":   {set{ingresses: "{name: api, spec: {rules: 3}}"}, "", "Invalid", "rules"},
		"wrong type in set":    {set{spec: "force: maybe"}, "", "Invalid", "spec.force must be true or false"},
		"bad selector":         {set{spec: "ingressClassSelector: {matchLabels: {'a b': c}}"}, "", "Invalid", "ingressClassSelector"},
		"refused":              {set{status: "refused: {generation: 2, name: api, message: bad host}"}, "", "Invalid", `"api" was refused: bad host`},
		"refused earlier":      {set{status: "refused: {generation: 1, name: api, message: bad host}"}, "", "Pending", ""},
		"foreign":              {set{}, live("api", "", backend), "NotOwned", `"api"`},
		"one label":            {set{}, live("api", "labels: {app.kubernetes.io/name: shop}", backend), "NotOwned", `"api"`},
		"another set's":        {set{}, live("api", madeBy("blog"), backend), "NotOwned", `"api"`},
		"foreign and refused":  {set{status: "refused: {generation: 2}"}, live("api", "", backend), "NotOwned", `"api"`},
		"forced":               {set{spec: "force: true"}, live("api", "", backend), "Pending", ""},
		"forced, but younger":  {set{spec: "force: true", day: 1}, set{name: "zoo"}.String(), "NotOwned", `older IngressSet "zoo"`},
		"no class":             {set{spec: edge}, "", "IngressClassNotFound", "tier=edge"},
		"a class":              {set{spec: edge}, class, "Pending", ""},
	} {
		t.Run(name, func(t *testing.T) {
			log := foldtest.New(t, ingress.New())
			log.Apply(c.set.String(), c.others)
			got := ready(log, shop)
			if got.Reason != c.reason || !strings.Contains(got.Message, c.message) || (got.Status == fold.True) != (c.reason == "Applied") {
				t.Errorf("got %+v, want %s with %q", got, c.reason, c.message)
			}
			stopped := c.reason != "Pending" && c.reason != "Applied"
			if held := log.Output(fold.RoleHold, shop) != nil; held != stopped {
				t.Errorf("held is %v, want %v", held, stopped)
			}
			wanted := log.Output(fold.RoleObject, apiKey) != nil && log.Object(fold.RoleObject, apiKey).GetLabels()["app.kubernetes.io/name"] == "shop"
			if wanted != (!stopped && name != "empty") {
				t.Errorf("wanted is %v, while stopped is %v", wanted, stopped)
			}
		})
	}
}

func TestWantedSpec(t *testing.T) {
	const edge = "ingressClassSelector: {}"
	for name, c := range map[string]struct {
		served string
		set    set
		want   string
	}{
		"selected class":  {"v1", set{spec: edge}, backend + ", ingressClassName: edge"},
		"own class":       {"v1", set{spec: edge, ingresses: "{name: api, spec: {ingressClassName: own}}"}, "ingressClassName: own"},
		"annotated class": {"v1", set{spec: edge + ", annotations: {kubernetes.io/ingress.class: own}"}, backend},
		"an old cluster":  {"v1beta1", set{}, "backend: {serviceName: api, servicePort: 80}"},
		"no pathType": {"v1", set{ingresses: "{name: api, spec: {rules: [{http: {paths: [{backend: {resource: {kind: Bucket, name: b}}}]}}]}}"},
			"rules: [{http: {paths: [{pathType: ImplementationSpecific, backend: {resource: {kind: Bucket, name: b}}}]}}]"},
	} {
		t.Run(name, func(t *testing.T) {
			log := foldtest.New(t, ingress.New())
			state := log.Engine.Kinds()[ingress.IngressKind]
			state.Version = c.served
			log.SetKindState(ingress.IngressKind, state)
			log.Apply(class, c.set.String())
			got := log.Object(fold.RoleObject, apiKey)
			if got.GetAPIVersion() != "networking.k8s.io/"+c.served || !target.Equivalent(got.Object["spec"], foldtest.Parse(t, "{"+c.want+"}").Object) {
				t.Errorf("got %v, want %s", got.Object, c.want)
			}
		})
	}
}

func TestStatusHasOnlyOurAddresses(t *testing.T) {
	log := foldtest.New(t, ingress.New())
	log.Apply(set{ingresses: api + "," + admin}.String(), live("api", madeBy("shop"), backend), live("admin", "", backend))
	status := log.Object(fold.RoleStatus, shop).Object["status"].(map[string]any)
	delete(status, "conditions")
	got, _ := json.Marshal(status)
	if want := `{"ingresses":[{"name":"admin"},{"addresses":["203.0.113.1","lb.example"],"name":"api"}],"observedGeneration":2}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnOlderSetTakesAnIngressFromAYoungerOne(t *testing.T) {
	log := foldtest.New(t, ingress.New())
	log.Apply(set{name: "blog", day: 1, ingresses: api + "," + admin}.String(),
		live("api", madeBy("blog"), backend), live("admin", madeBy("blog"), backend), set{}.String())
	if got := names(log, fold.RoleHold); !slices.Equal(got, []string{"admin"}) {
		t.Errorf("holds are on %v, want admin alone", got)
	}
	write(t, log, foldtest.Parse(t, live("api", madeBy("blog"), backend)))
	if got := []string{ready(log, shop).Reason, ready(log, blog).Reason}; !slices.Equal(got, []string{"Applied", "NotOwned"}) {
		t.Errorf("the older and the younger are %v", got)
	}
	if got := names(log, fold.RoleHold); !slices.Equal(got, []string{"blog"}) {
		t.Errorf("holds are on %v, want the younger set", got)
	}
}

func TestASetThatIsGoingWantsNothing(t *testing.T) {
	for finalizer, holds := range map[string][]string{"foregroundDeletion": nil, "orphan": {"shop"}} {
		log := foldtest.New(t, ingress.New())
		log.Apply(set{}.String(), set{metadata: "deletionTimestamp: '2026-02-01T00:00:00Z', finalizers: [" + finalizer + "]"}.String())
		if wanted, held := names(log, fold.RoleObject), names(log, fold.RoleHold); wanted != nil || !slices.Equal(held, holds) {
			t.Errorf("with %s, %v are wanted and %v held", finalizer, wanted, held)
		}
	}
}

func TestAnUnreadSetIsHeld(t *testing.T) {
	log := foldtest.New(t, ingress.New())
	log.Stub(shop, "uid-shop")
	if got := ready(log, shop); got.Reason != "Invalid" || log.Output(fold.RoleHold, shop) == nil {
		t.Errorf("got %+v, with holds on %v", got, names(log, fold.RoleHold))
	}
}

func TestAClusterWithoutIngressClassesWorks(t *testing.T) {
	log := foldtest.New(t, ingress.New())
	log.SetKind(ingress.ClassKind, event.NotServed)
	log.Apply(set{}.String())
	if got := names(log, fold.RoleObject); !slices.Equal(got, []string{"api"}) {
		t.Errorf("%v are wanted", got)
	}
}

func TestAnyLogFoldsTheSameWithRestartsAndFromScratch(t *testing.T) {
	foldtest.Check(t, foldtest.Property{Projections: []*fold.Projection{ingress.New()}, Manifests: rapid.Custom(func(t *rapid.T) string {
		pick := func(choices ...string) string { return foldtest.Pick(t, choices...) }
		switch pick("set", "ingress", "set", "ingress", "class") {
		case "class":
			return strings.Replace(class, "name: edge", "name: "+pick("a", "b"), 1)
		case "ingress":
			return live(pick("api", "admin"), pick(madeBy("shop"), madeBy("blog"), labelsOf("shop"), "", "labels: 3"), pick(backend, ""))
		}
		return set{name: pick("shop", "blog", "admin"), day: foldtest.Pick(t, 0, 1),
			metadata:  pick("", "", "", "deletionTimestamp: '2026-02-01T00:00:00Z'"),
			spec:      pick("", "force: true", "ingressClassSelector: {}", "force: 3", "ingressClassSelector: {matchLabels: {'a b': c, 'd e': f}}"),
			ingresses: pick(api, admin, api+","+admin, api+","+api),
			status:    pick("", "", "refused: {generation: 2, name: api}")}.String()
	})})
}
