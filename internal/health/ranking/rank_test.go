package ranking_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/diff"
	"github.com/statusfold/statusfold/internal/health/ranking"
	"github.com/statusfold/statusfold/internal/health/state"
)

func key(group, kind, name string) event.Key {
	if kind == "Node" || kind == "Namespace" {
		return event.GroupKind{Kind: kind}.Key("", name)
	}
	return event.GroupKind{Group: group, Kind: kind}.Key("shop", name)
}

var (
	pod, replicas, api = key("", "Pod", "api-5c-x2x2x"), key("apps", "ReplicaSet", "api-5c"), key("apps", "Deployment", "api")
	service, settings  = key("", "Service", "api"), key("", "ConfigMap", "settings")
	db, node           = key("apps", "StatefulSet", "db"), key("", "Node", "node-1")
	policy             = key("networking.k8s.io", "NetworkPolicy", "deny")
	binding            = key("rbac.authorization.k8s.io", "RoleBinding", "api")

	began = time.Date(2026, 1, 9, 3, 0, 0, 0, time.UTC)
)

const (
	container = "spec.template.spec.containers[main]"
	day       = 24 * time.Hour
)

// failing is Deployment api, which turned healthy some time ago and has a failing Pod now. The roots lie beneath that Pod.
func failing(wellFor time.Duration, said string, roots ...event.Key) *ranking.Failure {
	degraded := func(detail state.Detail) *ranking.Object {
		return &ranking.Object{Degraded: true, Detail: detail, Turns: []ranking.Turn{{At: began, Degraded: true}}}
	}
	f := &ranking.Failure{Chain: append(roots, pod, replicas, api, service), Objects: map[event.Key]*ranking.Object{
		pod:      degraded(state.Detail{Owners: []event.Key{replicas}}),
		replicas: degraded(state.Detail{Owners: []event.Key{api}}),
		api:      degraded(state.Detail{Uses: []state.Dependency{{Key: settings}}}),
		service:  degraded(state.Detail{}),
	}}
	f.Reason, f.Message, _ = strings.Cut(said, ": ")
	for _, key := range []event.Key{api, service} {
		if wellFor > 0 {
			f.Objects[key].Turns = append(f.Objects[key].Turns, ranking.Turn{At: began.Add(-wellFor), Healthy: true})
		}
	}
	return f
}

func edit(ago time.Duration, action event.Action, key event.Key) ranking.Edit {
	return ranking.Edit{Key: key, Action: action, At: began.Add(-ago)}
}

func set(ago time.Duration, key event.Key, path string, from, to any) ranking.Edit {
	e := edit(ago, event.Updated, key)
	e.Changes = []diff.Change{{Path: path, From: from, To: to}}
	return e
}

func TestRank(t *testing.T) {
	const crash, second, minute = "CrashLoopBackOff: container main exits with 1", time.Second, time.Minute
	scaledDown := failing(9*day, crash)
	scaledDown.Objects[api].Turns = slices.Insert(scaledDown.Objects[api].Turns, 1,
		ranking.Turn{At: began.Add(-day + second), Healthy: true}, ranking.Turn{At: began.Add(-day)})
	soonScaledDown := failing(0, crash)
	soonScaledDown.Objects[api].Turns = append(soonScaledDown.Objects[api].Turns,
		ranking.Turn{At: began.Add(-second), Healthy: true}, ranking.Turn{At: began.Add(-2 * second)},
		ranking.Turn{At: began.Add(-3 * second), Healthy: true}, ranking.Turn{At: began.Add(-4 * second)})
	deadNode := failing(day, "NodeStatusUnknown: the kubelet stopped posting", node)
	deadNode.Objects[node] = deadNode.Objects[service]
	onPool := failing(day, "Unschedulable: no Node matches its selector")
	onPool.Objects[api].AddSpec("shop", map[string]any{"nodeSelector": map[string]any{"pool": "a"}})
	onNode := func(pool string, e ranking.Edit) ranking.Edit {
		e.Labels = []map[string]string{{"pool": pool}}
		return e
	}
	optional := failing(day, crash)
	optional.Objects[api].AddSpec("shop", map[string]any{"envFrom": []any{map[string]any{"configMapRef": map[string]any{"name": "extra"}}}})
	withMain := func(said string) *ranking.Failure {
		f := failing(day, said)
		f.Objects[api].AddSpec("shop", map[string]any{"containers": []any{map[string]any{"name": "main", "image": "api:1"}}})
		return f
	}
	namespace := key("", "Namespace", "shop")
	injector := event.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}.Key("", "mesh")
	mutations := func() []ranking.Edit {
		return []ranking.Edit{set(minute, namespace, "metadata.labels.istio-injection", nil, "enabled"),
			set(2*minute, injector, "webhooks[a].namespaceSelector", nil, "all"),
			set(second, injector, "webhooks[a].clientConfig.caBundle", "a", "b")}
	}
	logging := func(lines ...string) *ranking.Failure {
		f, dbService := failing(day, crash), key("", "Service", "db")
		f.Log = lines
		f.Objects[api].Uses = append(f.Objects[api].Uses, state.Dependency{Key: dbService, Edge: state.Edge{Via: state.Calls}})
		f.Objects[dbService], f.Objects[db] = &ranking.Object{}, &ranking.Object{}
		f.Objects[dbService].Uses = []state.Dependency{{Key: db, Edge: state.Edge{Via: state.Selects}}}
		f.Objects[db].Uses = []state.Dependency{{Key: key("", "ConfigMap", "db"), Edge: state.Edge{Via: state.Uses}}}
		return f
	}
	runningSince := func(ago time.Duration, fields ...string) *ranking.Failure {
		f := failing(day, "ContainersNotReady: container main is not ready")
		f.Objects[pod].Container = &state.Container{Name: "main", Started: began.Add(-ago)}
		spec := map[string]any{}
		for _, field := range fields {
			spec[field] = map[string]any{"name": settings.Name}
		}
		f.Objects[api].AddSpec("shop", spec)
		return f
	}
	newSetting := func() []ranking.Edit { return []ranking.Edit{set(minute, settings, "data.x", "a", "b")} }
	migration, reports, stranger := key("batch", "Job", "migrate"), key("apps", "Deployment", "reports"), key("batch", "Job", "other")
	crowded := func(line string) *ranking.Failure {
		f := logging(line)
		f.Newcomers = []event.Key{migration, reports, stranger}
		caller := &ranking.Object{Detail: state.Detail{Uses: f.Objects[api].Uses}}
		f.Objects[migration], f.Objects[reports] = caller, caller
		return f
	}
	newcomers := func() []ranking.Edit {
		return []ranking.Edit{edit(minute, event.Created, migration), set(2*minute, reports, "spec.replicas", 1.0, 9.0),
			edit(second, event.Created, stranger)}
	}
	database := key("example.com", "Database", "api")
	operated := failing(day, "ImagePullBackOff: cannot pull")
	operated.Objects[api].Owners = []event.Key{database}
	passedOn := func(version string) []ranking.Edit {
		return []ranking.Edit{set(9*second, database, "spec.version", "17.1", version), set(second, api, container+".image", "pg:17.1", "pg:18.0")}
	}
	secured := failing(day, `PodSecurity: the Pod violates PodSecurity "restricted:latest"`)
	secured.Chain = []event.Key{namespace, replicas, api}
	secured.Objects[namespace] = &ranking.Object{Turns: []ranking.Turn{{At: began.Add(-99 * day), Healthy: true}}}

	// Each case wants its edits by their number, from 1. The trigger is 0 if there is none.
	for name, c := range map[string]struct {
		failure     *ranking.Failure
		edits       []ranking.Edit
		want, later []int64
		trigger     int64
	}{
		"a creation that ran well is no suspect": {failure: failing(minute, crash),
			edits: []ranking.Edit{edit(70*second, event.Created, api), edit(71*second, event.Created, settings)}},
		"a creation that never ran is": {failure: failing(0, crash), want: []int64{1},
			edits: []ranking.Edit{edit(second, event.Created, api), edit(0, event.Created, settings)}},
		"and so is one that was ready for a moment": {failure: failing(second, crash), want: []int64{1},
			edits: []ranking.Edit{edit(3*second, event.Created, api)}},
		"last week's ConfigMap, and not today's label or restart": {failure: failing(9*day, crash), want: []int64{2}, trigger: 4,
			edits: []ranking.Edit{set(10*day, settings, "data.mode", "a", "b"), set(7*day, settings, "data.mode", "b", "c"),
				set(minute, api, "metadata.labels.team", "a", "b"),
				set(second, api, "spec.template.metadata.annotations[kubectl.kubernetes.io/restartedAt]", nil, "now")}},
		"scaling down starts no Pod": {failure: scaledDown, want: []int64{1}, trigger: 3,
			edits: []ranking.Edit{set(7*day, settings, "data.mode", "b", "c"), set(day, api, "spec.replicas", 3.0, 2.0),
				edit(second, event.Deleted, key("", "Pod", "api-5c-old"))}},
		"nor does it undo a good start just before it": {failure: soonScaledDown, want: []int64{2}, trigger: 3,
			edits: []ranking.Edit{edit(4*second, event.Created, api), set(2*second, settings, "data.mode", "b", "c"),
				set(2*second, api, "spec.replicas", 3.0, 2.0)}},
		"an optional ConfigMap": {failure: optional, want: []int64{1},
			edits: []ranking.Edit{set(minute, key("", "ConfigMap", "extra"), "data.mode", "b", "c")}},
		"what the message names goes ahead of what is newer": {failure: failing(day, "OOMKilled: container main exits with 137"),
			want:  []int64{1, 2},
			edits: []ranking.Edit{set(9*second, api, container+".resources.limits.memory", "1Gi", "4Mi"), set(second, settings, "data.x", "a", "b")}},
		"a value goes ahead of a field": {failure: failing(day, "CrashLoopBackOff: bad args; POOL_SIZE is not set"), want: []int64{1, 2},
			edits: []ranking.Edit{set(9*second, settings, "data.POOL_SIZE", "5", nil), set(second, api, container+".args", "a", "b")}},
		"only an image can fail to be pulled": {failure: failing(day, "ImagePullBackOff: the registry refuses"), trigger: 2,
			edits: []ranking.Edit{set(minute, settings, "data.x", "a", "b"), set(second, api, container+".env[X].value", "a", "b")}},
		"a symptom's edit does not break its root": {failure: failing(day, crash),
			edits: []ranking.Edit{set(second, service, "spec.sessionAffinity", "None", "ClientIP")}},
		"the root's switching off, and not its caller's release": {failure: failing(day, "ScaledToZero: scaled to zero", db), want: []int64{2},
			edits: []ranking.Edit{edit(2*day, event.Created, db), set(13*second, db, "spec.replicas", 1.0, 0.0),
				set(2*day, api, container+".image", "api:1", "api:2"), set(second, db, "metadata.labels.team", "a", "b")}},
		"the edit that came to need what is missing": {failure: failing(day, "Missing: it does not exist", key("", "Secret", "tls")),
			want: []int64{1}, edits: []ranking.Edit{set(second, api, "spec.template.spec.volumes[tls]", nil, "tls")}},
		"a new workload whose claim has no class": {failure: failing(0, "Missing: not found", key("storage.k8s.io", "StorageClass", "fast"),
			key("", "PersistentVolumeClaim", "data")), want: []int64{1}, edits: []ranking.Edit{edit(-4*second, event.Created, api)}},
		"no release kills a Node": {failure: deadNode, trigger: 0,
			edits: []ranking.Edit{set(time.Hour, api, container+".image", "api:1", "api:2"), set(minute, node, "metadata.labels.rack", "a", "b")}},
		"only the Nodes that a Pod could use": {failure: onPool, want: []int64{1},
			edits: []ranking.Edit{onNode("a", set(minute, node, "metadata.labels.pool", "a", nil)),
				onNode("a", set(9*second, node, "metadata.labels.rack", "a", "b")),
				onNode("b", set(second, key("", "Node", "node-2"), "spec.unschedulable", nil, true))}},
		"a new policy takes away, and a new binding does not": {failure: failing(day, "Unready: the probe timed out"), want: []int64{1},
			edits: []ranking.Edit{edit(minute, event.Created, policy), edit(second, event.Created, binding),
				set(second, key("", "Namespace", "shop"), "metadata.labels.team", "a", "b")}},
		"a deleted binding": {failure: failing(day, "CrashLoopBackOff: pods is forbidden"), want: []int64{1, 2},
			edits: []ranking.Edit{edit(time.Hour, event.Deleted, binding), set(minute, settings, "data.x", "a", "b")}},
		"what injects a container that the template lacks": {failure: withMain("CrashLoopBackOff: container proxy exits with 1"),
			edits: mutations(), want: []int64{1, 2}},
		"or rewrites an image": {failure: withMain("ImagePullBackOff: container main cannot pull mirror/api:1: not found"),
			edits: mutations(), want: []int64{1, 2}},
		"but not if the template's own image fails": {failure: withMain("ImagePullBackOff: container main cannot pull api:1: not found"),
			edits: mutations()},
		"what the log complains of, after the caller's own": {failure: logging("db:5432: unknown column"), want: []int64{4, 1, 2},
			edits: []ranking.Edit{set(second, db, container+".image", "db:1", "db:2"), set(minute, key("", "ConfigMap", "db"), "data.x", "a", "b"),
				set(time.Hour, db, container+".image", "db:0", "db:1"), set(2*minute, settings, "data.x", "a", "b")}},
		"a Job that calls it too":                        {failure: crowded("db:5432: unknown column"), edits: newcomers(), want: []int64{1}},
		"and a scaling, if it is full":                   {failure: crowded("db:5432: too many clients"), edits: newcomers(), want: []int64{2, 1}},
		"not a variable that the container has not read": {failure: runningSince(day, "configMapRef"), edits: newSetting()},
		"but one that it started with":                   {failure: runningSince(second, "configMapRef"), edits: newSetting(), want: []int64{1}},
		"or that is also a file":                         {failure: runningSince(day, "configMapRef", "configMap"), edits: newSetting(), want: []int64{1}},
		"the edit that an operator passed on":            {failure: operated, edits: passedOn("18.0"), want: []int64{1, 2}},
		"but not one that it did not":                    {failure: operated, edits: passedOn("17.2"), want: []int64{2, 1}},
		"but not all that is called": {failure: logging("panic: nil map"),
			edits: []ranking.Edit{set(second, db, container+".image", "db:1", "db:2")}},
		"the release that an old Pod Security level refuses": {failure: secured, want: []int64{3},
			edits: []ranking.Edit{set(9*day, namespace, "metadata.labels[pod-security.kubernetes.io/enforce]", nil, "restricted"),
				set(minute, namespace, "metadata.labels.team", "a", "b"), set(second, api, container+".securityContext.privileged", nil, true)}},
		"not another validator than the one that refused": {failure: secured, edits: []ranking.Edit{
			edit(minute, event.Created, key("", "ResourceQuota", "pods")),
			set(minute, key("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "policy"), "webhooks[a].rules", nil, "all")}},
		"the strategy, if that keeps the Pod which is in the way": {
			failure: failing(day, "Unschedulable: its port is taken by a Pod which the rollout's maxUnavailable keeps"),
			want:    []int64{1}, trigger: 2, edits: []ranking.Edit{set(time.Hour, api, "spec.strategy.type", "Recreate", "RollingUpdate"),
				set(second, api, container+".image", "api:1", "api:2")}},
		"a rollback names the bad image, and is no suspect": {failure: failing(day, "ImagePullBackOff: cannot pull api:bad"),
			want: []int64{1}, later: []int64{2},
			edits: []ranking.Edit{set(0, api, container+".image", "api:1", "api:bad"), set(-minute, api, container+".image", "api:bad", "api:1")}},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range c.edits {
				c.edits[i].Seq = int64(i + 1)
			}
			random := rand.New(rand.NewPCG(1, 2))
			for range 5 {
				random.Shuffle(len(c.edits), func(i, j int) { c.edits[i], c.edits[j] = c.edits[j], c.edits[i] })
				got := ranking.Rank(c.failure, append(slices.Clone(c.edits), c.edits[0]))
				var trigger int64
				if got.Trigger != nil {
					trigger = got.Trigger.Seq
				}
				if !slices.Equal(seqs(got.Likeliest), c.want) || !slices.Equal(seqs(got.Later), c.later) || trigger != c.trigger {
					t.Fatalf("got %v, then %v, set off by %d", seqs(got.Likeliest), seqs(got.Later), trigger)
				}
			}
		})
	}
}

func seqs(edits []ranking.Edit) (numbers []int64) {
	for _, e := range edits {
		numbers = append(numbers, e.Seq)
	}
	return numbers
}

func TestTheFieldThatTheErrorNamesIsMostTelling(t *testing.T) {
	f := failing(day, "CreateContainerConfigError: container has runAsNonRoot and image will run as root")
	paths := []string{"spec.template.spec.securityContext.runAsNonRoot", container + ".resources.limits.cpu",
		"spec.template.metadata.labels.tier", "spec.template.metadata.labels[app.kubernetes.io/version]"}
	for i, path := range paths[1:] {
		if f.Weight(api, diff.Change{Path: path}) >= f.Weight(api, diff.Change{Path: paths[i]}) {
			t.Errorf("%s should come after %s", path, paths[i])
		}
	}
}

func TestPodNamesLeaveOutANamesakes(t *testing.T) {
	names := regexp.MustCompile(failing(day, "Error").PodNames())
	if !names.MatchString("api-6989c4f9b-nspp4") || names.MatchString("api-gateway-6989c4f9b-nspp4") {
		t.Error(names)
	}
}
