package health_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/health/state"
)

func TestStaleEndpoints(t *testing.T) {
	const kubernetes = "endpointslice-controller.k8s.io"
	listing := func(manager string, pods ...string) string {
		var listed []string
		for _, name := range pods {
			listed = append(listed, "{conditions: {ready: true}, targetRef: {kind: Pod, name: "+name+"}}")
		}
		labels := "kubernetes.io/service-name: web, endpointslice.kubernetes.io/managed-by: " + manager
		return manifest("EndpointSlice/web, labels: {"+labels+"}", "endpoints: ["+strings.Join(listed, ",")+"]")
	}
	noSelector := manifest("Service/web", "spec: {ports: [{name: http, port: 80}]}")
	well := all(deployment("web", 1, 1), replica("web-2", ready), service("web", "web"))
	down := all(deployment("web", 1, 0), replica("web-1", unready), service("web", "web"))
	warned := func(message string) string { return warning("Service/web", "FailedToUpdateEndpointSlices", message) }
	const refusal, minutes = `endpointslices "web" is forbidden: no`, 2 * time.Minute

	expectStates(t, map[string]stateCase{
		"its selector is gone":       {all(noSelector, listing(kubernetes, "web-1")), minutes, "Service/web", "degraded", "no selector"},
		"but its Pod still serves":   {all(replica("web-1", ready), noSelector, listing(kubernetes, "web-1")), minutes, "Service/web", "healthy", ""},
		"another cluster's Pods":     {all(noSelector, listing("mirror.example", "web-1")), minutes, "Service/web", "healthy", ""},
		"an update is refused":       {all(well, listing(kubernetes, "web-1"), warned(refusal)), minutes, "Service/web", "degraded", "forbidden"},
		"one of two is gone":         {all(well, listing(kubernetes, "web-1", "web-2"), warned(refusal)), minutes, "Service/web", "degraded", "web-1"},
		"the refusal is over":        {all(well, listing(kubernetes, "web-2"), warned(refusal)), minutes, "Service/web", "healthy", ""},
		"no Pod is ready":            {all(down, listing(kubernetes, "web-1")), minutes, "Service/web", "degraded", "not ready"},
		"its controller may be late": {all(down, listing(kubernetes, "web-1")), 30 * time.Second, "Service/web", "healthy", ""},
	})

	t.Run("a caller fails for it", func(t *testing.T) {
		w := newWorld(t)
		w.apply(all(replica("web-1", ready), noSelector, listing(kubernetes, "web-1"), serving("api", "web:80"))...)
		w.delete("Pod/web-1")
		w.wait(10 * time.Second)
		w.apply(failing("api", "web:80", unready)...)
		w.wait(minutes)
		w.equal("Pod/api-1 > Service/web", w.chain("Pod/api-1"))
		w.expectIncidents("Service/web StaleEndpoints")
	})
}

func TestAnIngressThatKeepsItsAddress(t *testing.T) {
	ofClass := func(class string) string {
		return strings.Replace(ingress("name: web"), "spec: {", "spec: {ingressClassName: "+class+", ", 1)
	}
	running := all(manifest("IngressClass/public", ""), manifest("IngressClass/other", ""), serving("web", ""))

	w := newWorld(t)
	w.apply(all(running, ofClass("public"))...)
	w.delete("IngressClass/public")
	w.equal("Ingress/web > IngressClass/public (missing)", w.chain("Ingress/web"))
	w.apply(ofClass("other"))
	w.expect("Ingress/web", "healthy")
	w.delete("IngressClass/other") // the last one
	w.expect("Ingress/web", "degraded ClassMissing")

	// Its controller may go by the name alone.
	w = newWorld(t)
	w.apply(all(running, ofClass("never-there"))...)
	w.expect("Ingress/web", "healthy")
	w.equal("ClassMissing", w.detail("Ingress/web").Suspect.Reason)
}

func TestAProblemOfANodeThatStaysReady(t *testing.T) {
	sick := node("a", nodeReady, condition("ReadonlyFilesystem", "True", "FilesystemIsReadOnly", ""))
	for name, c := range map[string]struct {
		first, second string
		between       time.Duration
		want          string
	}{
		"the Pod fails soon after": {sick, pod("p", unready), time.Minute, "Pod/p > Node/a"},
		"it is reported late":      {pod("p", unready), sick, 30 * time.Second, "Pod/p > Node/a"},
		"the Pod ran on for long":  {sick, pod("p", unready), time.Hour, "Pod/p"},
		"it had failed before":     {pod("p", unready), sick, patience, "Pod/p"},
		"it is over its own limit": {sick, pod("p", backingOff), time.Minute, "Pod/p"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			older := strings.NewReplacer("creationTimestamp: NOW", "creationTimestamp: "+longAgo)
			w.apply(node("a", nodeReady), older.Replace(pod("p", ready)))
			w.wait(time.Hour)
			w.apply(older.Replace(c.first))
			w.wait(c.between)
			w.apply(older.Replace(c.second))
			w.equal(c.want, w.chain("Pod/p"))
		})
	}
}

func TestACallToAHeadlessService(t *testing.T) {
	for address, isSuspect := range map[string]bool{"db:80": true, "db:8080": false, "db": false} {
		w := newWorld(t)
		template := "labels: {app: db}}, spec: {containers: [{name: main, ports: [{containerPort: 8080}]}]"
		db := strings.Replace(deployment("db", 1, 1)[1], "labels: {app: db}", template, 1)
		headless := manifest("Service/db", "spec: {clusterIP: None, selector: {app: db}, ports: [{port: 80, targetPort: 8080}]}")
		w.apply(all(db, headless, endpoints("db", true), serving("api", address))...)
		w.equal(fmt.Sprint(address, isSuspect), fmt.Sprint(address, w.detail("Service/db").Suspect != nil))
	}
}

func TestPodsThatWaitForAProvisioner(t *testing.T) {
	waiting := func(name string) []string {
		return all(manifest("PersistentVolumeClaim/"+name+", annotations: {volume.kubernetes.io/selected-node: a}",
			"spec: {storageClassName: disks}, status: {phase: Pending}"),
			manifest("Pod/"+name, "spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: "+name+"}}]}, status: {phase: Pending}"))
	}
	broken := func(app string) []string {
		both := deployment(app, 1, 0)
		both[1] = strings.Replace(both[1], "labels: {app: "+app+"}", "labels: {app: "+app+"}}, spec: {containers: [{name: p, image: csi-provisioner}]", 1)
		return all(both, replica(app+"-1", unpullable))
	}
	w := newWorld(t)
	w.apply(manifest("StorageClass/disks", "provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer"))
	w.apply(all(waiting("a"), waiting("b"), broken("efs"))...)
	w.wait(time.Minute)
	w.expect("Pod/a", "progressing VolumePending")
	w.equal(false, w.detail("Pod/a").Blocked)

	w.wait(patience)
	w.equal("Pod/a > PersistentVolumeClaim/a", w.chain("Pod/a"))
	w.apply(broken("ebs")...)
	w.equal("Pod/a > PersistentVolumeClaim/a > Deployment/ebs > ReplicaSet/ebs > Pod/ebs-1", w.chain("Pod/a"))
}

func TestACallerThatStaysReadyBehindAPolicy(t *testing.T) {
	closed := manifest("NetworkPolicy/closed", "spec: {podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress]}")
	w := newWorld(t)
	w.apply(all(serving("db", ""), serving("api", "db:80"))...)
	w.wait(time.Minute)
	w.apply(closed)
	w.apply(serving("web", "db:80")...)
	w.wait(time.Hour)
	w.equal("Denied", w.detail("Deployment/api").Suspect.Reason)
	// It has never been let through, so it may not need to be.
	w.equal(true, w.detail("Deployment/web").Suspect == nil)
	w.delete("NetworkPolicy/closed")
	w.equal(true, w.detail("Deployment/api").Suspect == nil)
}

func TestASecretThatIsNamedTwiceLeadsOnlyToItsMaker(t *testing.T) {
	const volumes = "volumes: [{name: a, secret: {secretName: keys}}, {name: b, secret: {secretName: keys}}]"
	w := newWorld(t)
	w.apply(manifest("ExternalSecret/keys", "status: {conditions: ["+condition("Ready", "False", "SecretSyncedError", "")+"]}"),
		podWith("p", volumes, creating), warning("Pod/p", "FailedMount", `secret "keys" not found`))
	w.wait(2 * patience)
	var roots []string
	for _, root := range decoded[state.Cause](w, w.log.Output(fold.RoleCause, keyOf("Pod/p")).Body).Roots {
		roots = append(roots, nameOf(root.Key))
	}
	w.equal([]string{"ExternalSecret/keys"}, roots)
}
