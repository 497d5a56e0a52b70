package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resources "k8s.io/component-helpers/resource"

	"github.com/statusfold/statusfold/internal/health/kind"
)

// maxSummedNodes bounds the Nodes whose Pods are added up. Each such Pod's change makes the sum again.
const maxSummedNodes = 50

// requests is what the scheduler counts for a Pod of this spec.
func (p *podSpec) requests() corev1.ResourceList {
	convert := func(specs []containerSpec) []corev1.Container {
		containers := make([]corev1.Container, len(specs))
		for i, spec := range specs {
			containers[i].Resources.Requests = corev1.ResourceList(spec.Resources.Requests)
			if spec.RestartPolicy != "" {
				containers[i].RestartPolicy = new(corev1.ContainerRestartPolicy(spec.RestartPolicy))
			}
		}
		return containers
	}
	whole := corev1.Pod{Spec: corev1.PodSpec{Containers: convert(p.Containers),
		InitContainers: convert(p.InitContainers)}}
	whole.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList(p.Resources.Requests)}
	requests := resources.PodRequests(&whole, resources.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// couldHold reports whether the Node has room for those requests when it is empty.
func (n *node) couldHold(requests corev1.ResourceList) bool {
	if len(n.Status.Allocatable) == 0 {
		return true
	}
	for name, wanted := range requests {
		has, listed := n.Status.Allocatable[name]
		if wanted.Cmp(has) > 0 && (listed || strings.Contains(string(name), "/")) {
			return false
		}
	}
	return true
}

// explainShortage gives each request that the scheduler calls insufficient, and the most that one of the Nodes has.
func explainShortage(c kind.Cluster, nodes []*kind.Object, requests corev1.ResourceList, said string) string {
	var explanations []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		wanted := requests[name]
		named := strings.Contains(said, "Insufficient "+string(name))
		if !named && said != "Insufficient" {
			continue
		}
		largest := mostAllocatable(nodes, name)
		if !named && wanted.Cmp(largest) <= 0 {
			continue
		}
		explanation := fmt.Sprintf("it requests %s of %s", wanted.String(), name)
		if largest.IsZero() {
			explanations = append(explanations, explanation+", and no Node that it may use has any")
			continue
		}
		if len(nodes) <= maxSummedNodes && c.Observes(podKind) {
			explanation += ", the most that a Node has free is " + spell(name, mostFree(c, nodes, name))
		}
		explanations = append(explanations, explanation+", and the largest has "+spell(name, largest))
	}
	if len(explanations) == 0 {
		if strings.Contains(said, "Too many pods") {
			return "each Node has as many Pods as it may"
		}
		return ""
	}
	return kind.Sentences(explanations[0], explanations[1:]...)
}

func mostAllocatable(nodes []*kind.Object, name corev1.ResourceName) resource.Quantity {
	var most resource.Quantity
	for _, object := range nodes {
		if has := kind.As[node](object).Status.Allocatable[name]; has.Cmp(most) > 0 {
			most = has
		}
	}
	return most
}

func mostFree(c kind.Cluster, nodes []*kind.Object, name corev1.ResourceName) resource.Quantity {
	var most resource.Quantity
	known := requestsBySpec{}
	for _, object := range nodes {
		free := known.freeOn(object, residentsOf(c, object), name)
		if free.Cmp(most) > 0 {
			most = free
		}
	}
	return most
}

func residentsOf(c kind.Cluster, node *kind.Object) []*kind.Object {
	return podsOn(c, node.Key, func(p *pod) bool { return !p.finished() })
}

// requestsBySpec works out requests once for all the Pods that share a spec.
type requestsBySpec map[*podSpec]corev1.ResourceList

func (known requestsBySpec) of(resident *kind.Object) corev1.ResourceList {
	spec := kind.As[pod](resident).Spec.podSpec
	if known[spec] == nil {
		known[spec] = spec.requests()
	}
	return known[spec]
}

func (known requestsBySpec) freeOn(
	on *kind.Object, residents []*kind.Object, name corev1.ResourceName,
) resource.Quantity {
	free := kind.As[node](on).Status.Allocatable[name].DeepCopy()
	for _, resident := range residents {
		free.Sub(known.of(resident)[name])
	}
	return free
}

// rivalReach is how long before a Pod was made another may have come, and still be what took its room.
const rivalReach = 2 * time.Minute

// findRival finds the newest workload without whose new Pods this one would fit on a Node, as after a preemption.
// It returns no key for one in another namespace, whose name this Pod's readers may have no right to know.
func (p *pod) findRival(c kind.Cluster, key kind.Key, nodes []*kind.Object) (rival kind.Key, explanation string) {
	if len(nodes) > maxSummedNodes || !strings.Contains(p.schedulerSays(), "Insufficient ") {
		return kind.Key{}, ""
	}
	own, requests, known := workloadOf(c, c.Get(key)), p.Spec.requests(), requestsBySpec{}
	var newest *kind.Object
	for _, on := range nodes {
		residents := residentsOf(c, on)
		newcomers := map[kind.Key][]*kind.Object{}
		for _, resident := range residents {
			if resident.Value.Meta().Created.After(p.Metadata.Created.Add(-rivalReach)) {
				workload := workloadOf(c, resident)
				newcomers[workload] = append(newcomers[workload], resident)
			}
		}
		delete(newcomers, own)
		if len(newcomers) == 0 || known.fits(requests, on, residents) {
			continue // with room there, something else keeps it off
		}
		for _, pods := range newcomers {
			others := slices.DeleteFunc(slices.Clone(residents),
				func(o *kind.Object) bool { return slices.Contains(pods, o) })
			last := slices.MaxFunc(pods, byCreation)
			if known.fits(requests, on, others) && (newest == nil || byCreation(last, newest) > 0) {
				newest = last
			}
		}
	}
	if newest == nil {
		return kind.Key{}, ""
	}
	who, spec := "a workload of another namespace", kind.As[pod](newest).Spec
	if newest.Namespace == key.Namespace {
		rival = workloadOf(c, newest)
		who = rival.Kind + " " + rival.Name
	}
	if spec.PriorityClassName != "" {
		who += ", with priority class " + spec.PriorityClassName + ","
	}
	return rival, who + " has just taken the room on Node " + spec.node
}

// workloadOf returns a Pod's Deployment or the like, or else the Pod.
func workloadOf(c kind.Cluster, pod *kind.Object) kind.Key {
	above := c.WorkloadsAbove(pod)
	if len(above) == 0 {
		return pod.Key
	}
	return above[len(above)-1]
}

func (known requestsBySpec) fits(requests corev1.ResourceList, on *kind.Object, residents []*kind.Object) bool {
	for name, wanted := range requests {
		_, listed := kind.As[node](on).Status.Allocatable[name]
		if (listed || name != corev1.ResourcePods) && wanted.Cmp(known.freeOn(on, residents, name)) > 0 {
			return false
		}
	}
	return true
}

// spell gives bytes in Mi, as a Node reports them in Ki.
func spell(name corev1.ResourceName, amount resource.Quantity) string {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		return resource.NewQuantity(amount.Value()>>20<<20, resource.BinarySI).String()
	}
	return amount.String()
}
