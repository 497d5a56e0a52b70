package trim

import (
	"maps"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/address"
)

// Judging returns a Trimmer for a kind that --observe covers. Beside t's paths, which stay as they
// are, it keeps all that a rule may read, with digests under key for what must never be stored.
// In the namespaces of keepValues it hides only credentials. It turns an Event into a warning: see [IsWarning].
func (t *Trimmer) Judging(key []byte, keepValues ...string) *Trimmer {
	judging := *t
	judging.digester, judging.keepValues = newDigester(key), keepValues
	judging.stencils = &stencils{}
	return &judging
}

const containers = "spec.containers spec.initContainers"

var (
	keptMetadata = treeOf("labels", "ownerReferences", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "finalizers")

	ownedPod = treeOf(slices.Concat(
		below("spec", `nodeName nodeSelector tolerations schedulerName schedulingGates priorityClassName runtimeClassName
			resourceClaims serviceAccountName imagePullSecrets restartPolicy dnsPolicy hostNetwork resources.requests`),
		below("spec.topologySpreadConstraints", "maxSkew topologyKey whenUnsatisfiable"),
		below("spec.affinity.nodeAffinity spec.affinity.podAffinity spec.affinity.podAntiAffinity",
			"requiredDuringSchedulingIgnoredDuringExecution"),
		below("spec.volumes",
			`name persistentVolumeClaim.claimName configMap.name configMap.optional configMap.items.key secret.secretName
			secret.optional secret.items.key projected.sources.configMap projected.sources.secret ephemeral.volumeClaimTemplate.spec.storageClassName
			csi.driver csi.nodePublishSecretRef`),
		below(containers, `name image restartPolicy envFrom env.name env.valueFrom.configMapKeyRef env.valueFrom.secretKeyRef
			ports resources.requests resources.limits.memory`),
		below(strings.Join(below(containers, "readinessProbe livenessProbe startupProbe"), " "),
			"httpGet.path httpGet.port tcpSocket.port grpc.port initialDelaySeconds periodSeconds failureThreshold"),
		below("status", "phase reason message startTime conditions"),
		below("status.containerStatuses status.initContainerStatuses", "name ready started restartCount"),
		below("status.containerStatuses.state status.containerStatuses.lastState status.initContainerStatuses.state "+
			"status.initContainerStatuses.lastState",
			"waiting running terminated.exitCode terminated.signal terminated.reason terminated.message "+
				"terminated.startedAt terminated.finishedAt"),
	)...)
	ownedTemplate = treeOf("metadata.labels", "spec.serviceAccountName")
	endpointSlice = treeOf(append(below("endpoints",
		"conditions targetRef.kind targetRef.namespace targetRef.name targetRef.uid"),
		"addressType", "ports.name")...)
)

// below joins each of the parents with each of the fields.
func below(parents, fields string) []string {
	var paths []string
	for parent := range strings.FieldsSeq(parents) {
		for field := range strings.FieldsSeq(fields) {
			paths = append(paths, parent+"."+field)
		}
	}
	return paths
}

// Controlled reports whether a controller owns the object.
func Controlled(object map[string]any) bool {
	return slices.ContainsFunc(objectsAt(object, "metadata", "ownerReferences"),
		func(owner map[string]any) bool { return owner["controller"] == true })
}

// valueAt is unstructured.NestedFieldNoCopy without its error, which prints all of a value that is in the way.
func valueAt(value any, path ...string) any {
	for _, field := range path {
		fields, _ := value.(map[string]any)
		value = fields[field]
	}
	return value
}

func objectAt(object map[string]any, path ...string) map[string]any {
	fields, _ := valueAt(object, path...).(map[string]any)
	return fields
}

func objectsAt(object map[string]any, path ...string) []map[string]any {
	items, _ := valueAt(object, path...).([]any)
	objects := make([]map[string]any, 0, len(items))
	for _, item := range items {
		if fields, isObject := item.(map[string]any); isObject {
			objects = append(objects, fields)
		}
	}
	return objects
}

// judged returns what the rules may read of an object, which it leaves as it is.
func (d *digester) judged(key event.Key, object map[string]any) map[string]any {
	kept, _ := maskKeysOfMap(d.judgedValues(key, object))
	return kept
}

func (d *digester) judgedValues(key event.Key, object map[string]any) map[string]any {
	if key.GroupKind == event.SecretKind {
		return d.secret(object)
	}
	kind, controlled := key.GroupKind.String(), Controlled(object)
	body, annotations := maps.Clone(object), objectAt(object, "metadata", "annotations")
	delete(body, "metadata")
	switch {
	case kind == "Pod" && controlled:
		body, annotations = pickOwnedPod(body), nil
	case kind == "ReplicaSet.apps" && controlled:
		// Two revisions' templates are compared for a failure from before statusfold looked, so
		// their digests must be alike.
		owner, _ := objectsAt(object, "metadata", "ownerReferences")[0]["name"].(string)
		revision := *d
		revision.salt.Name = owner
		d = &revision
	case kind == "Job.batch" && address.IsCopied(key.GroupKind, object):
		replace(body, "spec", "template", ownedTemplate.pick)
	case kind == "EndpointSlice.discovery.k8s.io":
		body, annotations = endpointSlice.pick(body).(map[string]any), nil
	case kind == "Node":
		replace(body, "status", "images", func(any) any { return nil })
	case kind == "CustomResourceDefinition.apiextensions.k8s.io":
		replace(body, "spec", "versions", d.withoutSchemas)
	case kind == "ConfigMap" && key.Name == "cluster-autoscaler-status":
		delete(body, "data") // rewritten every ten seconds
	}

	status := objectAt(body, "status")
	if status != nil {
		delete(body, "status")
	}
	kept := d.fields(body, place{})
	status = d.fields(status, place{status: true})
	if len(status) > 0 {
		kept["status"] = status
	}
	if key.GroupKind == event.HealthRuleKind && object["spec"] != nil {
		kept["spec"] = object["spec"]
	}
	kept["metadata"] = d.metadata(object, annotations)
	if addresses := address.Of(key.GroupKind, object); len(addresses) > 0 {
		kept[Derived] = map[string]any{"addresses": addresses}
	}
	if kind == "ConfigMap" {
		d.addOutlines(kept, objectAt(body, "data"))
	}
	return kept
}

func (d *digester) metadata(object, annotations map[string]any) map[string]any {
	metadata := keptMetadata.pick(objectAt(object, "metadata")).(map[string]any)
	if labels, isObject := metadata["labels"].(map[string]any); isObject {
		metadata["labels"] = maskLabels(labels)
	}
	if finalizers, isList := metadata["finalizers"].([]any); isList {
		metadata["finalizers"] = maskValue("", slices.Clone(finalizers), func(string) string { return hiddenLabel })
	}
	if annotations := d.annotations(annotations); annotations != nil {
		metadata["annotations"] = annotations
	}
	return metadata
}

// replace changes body[parent][field], in a copy of body[parent].
func replace(body map[string]any, parent, field string, with func(any) any) {
	if fields := maps.Clone(objectAt(body, parent)); fields[field] != nil {
		fields[field] = with(fields[field])
		body[parent] = fields
	}
}

func (d *digester) withoutSchemas(versions any) any {
	items, _ := versions.([]any)
	items = slices.Clone(items)
	for i, item := range items {
		if version, _ := item.(map[string]any); version["schema"] != nil {
			version = maps.Clone(version)
			version["schema"], items[i] = d.hide(version["schema"]), version
		}
	}
	return items
}

// tokenVolume starts the name of a volume that every Pod has.
const tokenVolume = "kube-api-access-"

// pickOwnedPod leaves of the variables and volumes only those that refer to another object, and no defaults.
func pickOwnedPod(whole map[string]any) map[string]any {
	pod := ownedPod.pick(whole).(map[string]any)
	keep := func(parent map[string]any, list string, refers func(map[string]any) bool) {
		var kept []any
		for _, item := range objectsAt(parent, list) {
			if refers(item) {
				kept = append(kept, item)
			}
		}
		delete(parent, list)
		if kept != nil {
			parent[list] = kept
		}
	}
	for _, container := range slices.Concat(objectsAt(pod, "spec", "containers"),
		objectsAt(pod, "spec", "initContainers")) {
		keep(container, "env", func(variable map[string]any) bool { return len(objectAt(variable, "valueFrom")) > 0 })
	}
	keep(objectAt(pod, "spec"), "volumes", func(volume map[string]any) bool {
		name, _ := volume["name"].(string)
		return len(volume) > 1 && !strings.HasPrefix(name, tokenVolume)
	})
	spec := objectAt(pod, "spec")
	keep(spec, "tolerations", func(toleration map[string]any) bool {
		key, _ := toleration["key"].(string)
		// Every Pod has those two.
		return toleration["tolerationSeconds"] == nil || !strings.HasPrefix(key, "node.kubernetes.io/")
	})
	for field, usual := range map[string]string{"schedulerName": "default-scheduler", "dnsPolicy": "ClusterFirst"} {
		if spec[field] == usual {
			delete(spec, field)
		}
	}
	return pod
}

// overlay puts what t picked, as it is, into the judged form.
func (t tree) overlay(judged, picked any) any {
	if t == nil {
		return picked
	}
	switch picked := picked.(type) {
	case map[string]any:
		if fields, isObject := judged.(map[string]any); isObject {
			for name, value := range picked {
				fields[name] = t[name].overlay(fields[name], value)
			}
			return fields
		}
	case []any:
		if items, isList := judged.([]any); isList && len(items) == len(picked) {
			for i := range items {
				items[i] = t.overlay(items[i], picked[i])
			}
			return items
		}
	}
	return picked
}
