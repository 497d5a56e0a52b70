package health_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/fold/foldtest"
	"github.com/statusfold/statusfold/internal/health/state"
)

func TestChains(t *testing.T) {
	const (
		toPod     = "Deployment/web > ReplicaSet/web > Pod/web-1"
		configure = "volumes: [{name: c, configMap: {name: settings}}]"
	)
	broken := all(deployment("web", 1, 0), replica("web-1", unpullable))
	failing := "status: {conditions: [" + condition("Ready", "False", "Failed", "") + "]}"
	for want, manifests := range map[string][]string{
		"Ingress/web > Service/s > " + toPod: all(broken, service("s", "web"), ingress("name: s")),
		"Ingress/web > Service/s (missing)":  all(ingress("name: s")),
		toPod + " > Node/a":                  all(deployment("web", 1, 0), replica("web-1", abandoned), node("a", nodeDead)),
		"HTTPRoute/r > Gateway/g": all(manifest("Gateway/g", "status: {conditions: ["+condition("Accepted", "False", "Invalid", "")+"]}"),
			manifest("HTTPRoute/r", "spec: {parentRefs: [{name: g}]}, status: {parents: [{conditions: ["+condition("Accepted", "False", "Invalid", "")+"]}]}")),

		"Pod/told > ConfigMap/settings (missing)":  all(pod("told", unconfigured)),
		"Pod/stuck > ConfigMap/settings (missing)": all(podWith("stuck", configure, creating)),
		"Pod/stuck > Secret/tls (missing)":         all(pod("stuck", creating), warning("Pod/stuck", "FailedMount", `secret "tls" not found`)),
		"Pod/optional":                             all(podWith("optional", "volumes: [{name: c, configMap: {name: settings, optional: true}}]", creating)),
		"Pod/crashing":                             all(podWith("crashing", configure, backingOff)),
		"Pod/outdated":                             all(pod("outdated", unconfigured), manifest("ConfigMap/settings", "")),
		"Pod/db > PersistentVolumeClaim/data > StorageClass/fast (missing)": all(
			podWith("db", "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]", unschedulable),
			manifest("PersistentVolumeClaim/data", "spec: {storageClassName: fast}, status: {phase: Pending}")),
		"Pod/evicted > Node/a": all(pod("evicted", evicted), node("a", nodeReady, condition("MemoryPressure", "True", "", ""))),
		"Pod/bystander":        all(pod("bystander", backingOff), node("a", nodeReady, condition("MemoryPressure", "True", "", ""))),
		"Pod/picky > Node/b":   all(podWith("picky", "nodeSelector: {pool: gpu}", unschedulable), node("a", nodeReady), node("b, labels: {pool: gpu}", nodeDead)),
		"Pod/large":            all(pod("large", unschedulable), node("a", nodeReady), node("b", nodeDead)),

		"CronJob/c > Job/c-2 > Pod/p-2": all(manifest("CronJob/c", ""), job("c-1"+ownedBy("CronJob/c"), "Failed"), pod("p-1"+ownedBy("Job/c-1"), exited),
			job("c-2"+ownedBy("CronJob/c"), "Failed"), pod("p-2"+ownedBy("Job/c-2"), exited)),
		"Database/top > Pod/deep": all(database("top", "False"), database("middle"+ownedBy("Database/top"), "True"), pod("deep"+ownedBy("Database/middle"), backingOff)),
		"Database/a > Database/b": all(database("b"+ownedBy("Database/a"), "False"), database("a"+ownedBy("Database/b"), "False")),
		"HorizontalPodAutoscaler/h > Deployment/web (missing)": all(manifest("HorizontalPodAutoscaler/h",
			"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}, status: {conditions: ["+condition("AbleToScale", "False", "FailedGetScale", "")+"]}")),
		"Kustomization/k > Pod/applied": all(manifest("Kustomization/k", failing),
			pod("applied, labels: {kustomize.toolkit.fluxcd.io/name: k, kustomize.toolkit.fluxcd.io/namespace: shop}", backingOff)),
		"Application/here > " + toPod: all(broken, manifest("Application/here", "spec: {destination: {server: 'https://kubernetes.default.svc'}},"+
			"status: {health: {status: Degraded}, resources: [{group: apps, kind: Deployment, namespace: shop, name: web}]}")),
		"Application/elsewhere": all(broken, manifest("Application/elsewhere", "spec: {destination: {name: staging}},"+
			"status: {health: {status: Degraded}, resources: [{group: apps, kind: Deployment, namespace: shop, name: web}]}")),
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.apply(manifests...)
			w.wait(patience)
			w.equal(want, w.chain(strings.Fields(want)[0]))
		})
	}
}

func TestTheRootThatExplainsMostComesFirst(t *testing.T) {
	w := newWorld(t)
	w.apply(all(deployment("web", 3, 0), replica("web-1", backingOff), replica("web-2", unpullable), replica("web-3", unpullable))...)
	via, owns := keyOf("ReplicaSet/web"), state.Edge{Via: state.Owns}
	w.equal([]state.Root{{Key: keyOf("Pod/web-2"), Via: via, Edge: owns, Alike: 1}, {Key: keyOf("Pod/web-1"), Via: via, Edge: owns}},
		decoded[state.Cause](w, w.log.Output(fold.RoleCause, keyOf("Deployment/web")).Body).Roots)
}

func TestPodsPastTheSampleAreStillCounted(t *testing.T) {
	w := newWorld(t)
	w.apply(deployment("web", 60, 0)...)
	for i := range 60 {
		w.apply(replica(fmt.Sprint("web-", i), unpullable))
	}
	w.equal(59, decoded[state.Cause](w, w.log.Output(fold.RoleCause, keyOf("Deployment/web")).Body).Roots[0].Alike)
}

func TestATeardownOpensNone(t *testing.T) {
	w := newWorld(t)
	w.apply(service("s", "web"), endpoints("s", true), ingress("name: s"), manifest("Namespace/shop, deletionTimestamp: NOW", ""), endpoints("s", false),
		manifest("ReplicaSet/web", "status: {conditions: ["+condition("ReplicaFailure", "True", "FailedCreate", "the namespace is being terminated")+"]}"))
	w.wait(patience)
	w.expectIncidents()
}

func TestAnIncidentLastsThroughReplacedPods(t *testing.T) {
	w := newWorld(t)
	w.apply(all(deployment("web", 1, 0), replica("web-1", unpullable))...)
	began := w.detail("Pod/web-1").Since
	w.wait(after - time.Second)
	w.expectIncidents()
	w.wait(time.Second)
	w.expectIncidents("Pod/web-1 ImagePullBackOff")

	w.delete("Pod/web-1")
	w.apply(replica("web-2", backingOff))
	w.delete("Pod/web-2")
	recovered := w.log.Now()
	w.wait(quiet - time.Second)
	w.expectIncidents("Pod/web-2 CrashLoopBackOff")
	w.wait(time.Minute)
	w.expectIncidents("Pod/web-2 CrashLoopBackOff ended")
	w.apply(deployment("web", 1, 1)...)
	w.equal([]time.Time{began, recovered}, []time.Time{w.incidents[0].Started, w.incidents[0].Ended})
	w.equal(true, w.log.Engine.NextDeadline().IsZero())
	w.equal(2, len(w.log.Outputs())) // the two states, and nothing of the incident
}

func TestAPodThatFlapsForTenMinutesIsOneIncident(t *testing.T) {
	w := newWorld(t)
	for range 30 {
		w.apply(pod("p", ready))
		w.wait(8 * time.Second)
		w.apply(pod("p", unready))
		w.wait(8 * time.Second)
	}
	w.apply(pod("p", ready))
	w.wait(quiet)
	w.expectIncidents("Pod/p NotReady ended")
}

func TestABlipOpensNone(t *testing.T) {
	w := newWorld(t)
	w.apply(pod("p", ready), pod("p", unready), pod("p", ready))
	w.wait(time.Hour)
	w.expectIncidents()
}

func TestIncidentsMergeIntoADeeperOneAndStayThereWhileTheyRecover(t *testing.T) {
	w := newWorld(t)
	w.apply(all(node("a", nodeReady), deployment("api", 1, 0), deployment("web", 1, 0), replica("api-1", abandoned), replica("web-1", abandoned))...)
	w.wait(after)
	w.expectIncidents("Pod/api-1 NotReady", "Pod/web-1 NotReady")
	w.apply(node("a", nodeDead))
	survivor, merged := w.incidents[0], w.incidents[1]
	if survivor.MergedInto != "" {
		survivor, merged = merged, survivor
	}
	w.equal([]any{keyOf("Node/a"), survivor.ID, []string{merged.ID}}, []any{survivor.Root, merged.MergedInto, survivor.Merged})

	w.apply(node("a", nodeReady))
	w.wait(time.Minute)
	w.apply(all(deployment("api", 1, 1), deployment("web", 1, 1), replica("api-1", ready), replica("web-1", ready))...)
	recovered := w.log.Now()
	w.wait(time.Hour)
	w.equal(2, len(w.incidents))
	for _, incident := range w.incidents {
		if incident.ID == survivor.ID {
			w.equal([]any{keyOf("Node/a"), recovered}, []any{incident.Root, incident.Ended})
		}
	}
}

func TestAGapOpensNoneAndClosesNone(t *testing.T) {
	w := newWorld(t)
	w.apply(pod("p", backingOff))
	w.setKind("Pod", event.Unknown)
	w.wait(time.Hour)
	w.expectIncidents()
	w.setKind("Pod", event.Served)
	w.delete("Pod/p")
	w.setKind("Pod", event.Unknown)
	w.wait(time.Hour)
	w.expectIncidents("Pod/p CrashLoopBackOff")
	w.setKind("Pod", event.Served)
	w.expectIncidents("Pod/p CrashLoopBackOff ended")
}

func TestWhatHasFinishedDoesNotLinger(t *testing.T) {
	w := newWorld(t)
	w.apply(all(deployment("web", 1, 1), replica("web-1", evicted), job("j", ""), pod("j-1"+ownedBy("Job/j"), exited), job("j", "Failed"))...)
	w.wait(after)
	w.expectIncidents("Pod/j-1 Error")
	w.wait(quiet + 5*time.Second)
	w.expectIncidents("Pod/j-1 Error ended")
	w.equal("Job/j > Pod/j-1", w.chain("Job/j"))
}

func TestIgnoredObjectsOpenNone(t *testing.T) {
	const ignore = ", labels: {statusfold.io/ignore: 'true'}"
	for _, labelled := range []string{manifest("Namespace/shop"+ignore, ""), manifest("Deployment/web"+ignore, counts("web", 1, 0))} {
		w := newWorld(t)
		w.apply(all(deployment("web", 1, 0), labelled, replica("web-1", backingOff))...)
		w.wait(time.Hour)
		w.expect("Pod/web-1", "degraded")
		w.expectIncidents()
	}
}

func TestWhatWasBrokenAtInstallIsInherited(t *testing.T) {
	w := newWorld(t)
	w.apply(pod("old, creationTimestamp: 2025-06-01T00:00:00Z", backingOff), pod("new", backingOff))
	w.wait(after)
	w.equal([]bool{true, false}, []bool{w.incidents[0].Inherited, w.incidents[1].Inherited})
}

func TestTroubleThatAKindsFirstListShowsIsInherited(t *testing.T) {
	for late, c := range map[string]struct {
		objects []string
		top     string
	}{
		"Pod":     {all(deployment("web", 1, 0), replica("web-1", unpullable)), "Deployment/web"},
		"Service": {all(ingress("name: s")), "Ingress/web"},
	} {
		w := newWorld(t, late)
		w.apply(c.objects...)
		w.setKind(late, event.Served)
		w.expect(c.top, "degraded")
		w.wait(after)
		detail := decoded[state.Detail](w, w.log.Output(fold.RoleState, keyOf(c.top)).Notes)
		w.equal([]bool{true, true}, []bool{detail.Past.Inherited, w.incidents[0].Inherited})
	}
}

func TestTroubleThatArisesInAGapIsNotInherited(t *testing.T) {
	w := newWorld(t)
	w.apply(service("s", "web"), endpoints("s", true), ingress("name: s"))
	w.setKind("Service", event.Unknown)
	w.delete("Service/s")
	w.setKind("Service", event.Served)
	w.wait(after)
	w.equal(false, w.incidents[0].Inherited)
}

var histories = flag.String("histories", "20", "how many random histories to fold")

func TestRandomHistoriesSurviveRestartsAndComeToRest(t *testing.T) {
	foldtest.FixSeed(t)
	if err := flag.Set("rapid.checks", *histories); err != nil {
		t.Fatal(err)
	}
	losable := []string{"Pod", "Node", "EndpointSlice", "Job", "Service", "Deployment", "PersistentVolumeClaim", "Database"}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		pick := func(choices ...string) string { return foldtest.Pick(t, choices...) }
		status := func() string {
			return pick(ready, unready, abandoned, creating, unpullable, unconfigured, backingOff, restarted, exited, evicted, unschedulable)
		}
		t.Repeat(map[string]func(*rapid.T){
			"Pod": func(*rapid.T) { w.apply(replica(pick("web-1", "web-2", "api-1"), status())) },
			"Job": func(*rapid.T) {
				w.apply(job("j"+pick("", ownedBy("CronJob/c")), pick("", "Failed", "Complete")), pod("j-1"+ownedBy("Job/j"), status()))
			},
			"owner": func(*rapid.T) {
				w.apply(deployment(pick("web", "api"), foldtest.Pick(t, 2, 0), foldtest.Pick(t, 0, 2))...)
			},
			"Node": func(*rapid.T) { w.apply(node("a", pick(nodeReady, nodeDead))) },
			"Service": func(*rapid.T) {
				w.apply(service("s", pick("web", "api")), endpoints("s", foldtest.Pick(t, false, true)))
			},
			"other": func(*rapid.T) {
				w.apply(pick(ingress("name: s"), manifest("CronJob/c", ""), manifest("ConfigMap/settings", ""),
					database(pick("a", "b")+ownedBy(pick("Database/a", "Database/b")), pick("False", "True"))))
			},
			"storage": func(*rapid.T) {
				w.apply(pick(
					manifest("PersistentVolumeClaim/data"+pick("", held), "spec: {volumeName: v}, status: {phase: "+pick("Pending", "Bound")+"}"),
					manifest("PersistentVolume/v", "spec: {persistentVolumeReclaimPolicy: Delete}, status: {phase: "+pick("Bound", "Released")+"}"),
					podWith("db"+pick("", held), "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]", status())))
			},
			"operator": func(*rapid.T) {
				w.apply(pick(
					podWith("db"+ownedBy(pick("Database/a", "Database/b")), "restartPolicy: Always", status()),
					manifest("Gateway/g", "status: {conditions: ["+condition("Programmed", pick("True", "False"), "Programmed", "")+"]}"),
					manifest("HTTPRoute/r", "spec: {parentRefs: [{name: g}], rules: [{backendRefs: [{name: s}]}]}"),
					manifest("CronJob/c", "spec: {schedule: '* * * * *'}, status: {active: ["+pick("", "{name: j}")+"], lastScheduleTime: NOW}"),
					manifest("PodDisruptionBudget/web", "spec: {selector: {matchLabels: {app: web}}}, status: {expectedPods: 1, desiredHealthy: 1}")))
			},
			"caller": func(*rapid.T) { w.apply(failing("api", "s:80", status())...) },
			"delete": func(*rapid.T) {
				w.delete(pick("Pod/web-1", "Pod/api-1", "Pod/j-1", "Pod/db", "Node/a", "Service/s", "ConfigMap/settings", "Job/j", "CronJob/c",
					"Deployment/web", "ReplicaSet/web", "Database/b", "Gateway/g", "PersistentVolumeClaim/data", "PersistentVolume/v"))
			},
			"kind": func(*rapid.T) {
				w.setKind(pick(losable...), foldtest.Pick(t, event.Served, event.Served, event.Unknown))
			},
			"wait": func(*rapid.T) { w.wait(foldtest.Pick(t, 10*time.Second, after, quiet, patience)) },
		})
		for _, kind := range losable {
			w.setKind(kind, event.Served)
		}
		w.step(func(l *foldtest.Log) (all fold.Changes) {
			for _, kind := range slices.Sorted(maps.Keys(apiVersions)) {
				for _, key := range l.Engine.Keys(keyOf(kind).GroupKind) {
					all.Outputs = append(all.Outputs, l.Delete(key).Outputs...)
				}
			}
			return all
		})
		w.wait(time.Hour)
		w.equal(0, len(w.log.Outputs()))
		for _, incident := range w.incidents {
			if incident.Ended.Before(incident.Started) || incident.Reason == "" {
				t.Fatalf("an incident did not end well: %+v", incident)
			}
		}
	})
}

func TestAWaitThatBeginsWhileAKindIsLostSetsNoDeadline(t *testing.T) {
	w := newWorld(t)
	w.apply(replica("api-1", ready), service("s", "web"), endpoints("s", true))
	w.setKind("Pod", event.Unknown)
	w.apply(service("s", "api"), endpoints("s", false))
	w.wait(time.Minute)
	w.equal(true, w.log.Engine.NextDeadline().IsZero())
}

func TestACronJobOutlivesItsFailedJob(t *testing.T) {
	w := newWorld(t)
	w.apply(manifest("CronJob/c", ""), job("j"+ownedBy("CronJob/c"), "Failed"))
	w.expect("CronJob/c", "degraded")
	w.delete("Job/j")
	w.expect("CronJob/c", "healthy")
}

func TestPodsThatCannotPullAreOneRootAtEachStepOfTheBackOff(t *testing.T) {
	w := newWorld(t)
	justTried := strings.Replace(unpullable, "ImagePullBackOff", "ErrImagePull", 1)
	w.apply(all(deployment("web", 2, 0), replica("web-1", unpullable), replica("web-2", justTried))...)
	cause := decoded[state.Cause](w, w.log.Output(fold.RoleCause, keyOf("Deployment/web")).Body)
	w.equal(1, len(cause.Roots))
}
