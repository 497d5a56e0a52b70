package ranking

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statusfold/statusfold/internal/event"
)

// stage is how far a Pod got. It decides which edits can have stopped it.
type stage int

const (
	// notAPod is the stage of a Service's failure, a Node's or a custom resource's.
	notAPod stage = iota
	admission
	scheduling
	pulling
	// setup is of volumes, variables and the sandbox.
	setup
	running
)

var (
	refused = regexp.MustCompile(`FailedCreate|exceeded quota|is forbidden|(admission|calling) webhook|` +
		`denied request|violates PodSecurity`)
	unscheduled   = regexp.MustCompile(`(?i)schedul|^Pending$`)
	notPulled     = regexp.MustCompile(`ImagePull|ErrImage|InvalidImage`)
	notConfigured = regexp.MustCompile(`Mount|Attach|ConfigError|Sandbox|ContainerCreating`)
)

func (f *Failure) stage() stage {
	root := f.root()
	switch {
	case slices.Contains(governors[root.GroupKind].stages, admission),
		!isPod(root) && refused.MatchString(f.Reason+" "+f.Message):
		return admission
	case root.Kind == "NetworkPolicy":
		return running
	case root.Kind == "Registry":
		return pulling
	case !isPod(root):
		return notAPod
	case unscheduled.MatchString(f.Reason):
		return scheduling
	case notPulled.MatchString(f.Reason):
		return pulling
	case notConfigured.MatchString(f.Reason):
		return setup
	}
	return running
}

// governor is a kind that acts on Pods which do not name it.
type governor struct {
	stages        []stage
	clusterScoped bool
	// grants marks a kind whose creation takes nothing away.
	grants bool
	// needsSign marks a kind that concerns so many Pods that the root's message must point at it.
	needsSign bool
	// mutates marks a kind that can stop a Pod at any stage, if what fails is not what the template says.
	mutates bool
	// refusesAs is the API server's word for a kind that changes no Pod, and can only refuse one.
	refusesAs string
}

const (
	rbac      = "rbac.authorization.k8s.io"
	admitting = "admissionregistration.k8s.io"
)

var clusterRights = governor{stages: []stage{running}, clusterScoped: true, grants: true, needsSign: true}

var mutator = governor{stages: []stage{admission}, clusterScoped: true, mutates: true}

func validator(word string) governor {
	return governor{stages: []stage{admission}, clusterScoped: true, refusesAs: word}
}

var governors = map[event.GroupKind]governor{
	{Kind: "ResourceQuota"}: {stages: []stage{admission}, refusesAs: "quota"},
	{Kind: "LimitRange"}:    {stages: []stage{admission, scheduling, running}},
	{Kind: "Node"}:          {stages: []stage{scheduling}, clusterScoped: true, grants: true},

	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: {stages: []stage{running}},

	{Group: rbac, Kind: "Role"}:               {stages: []stage{running}, grants: true},
	{Group: rbac, Kind: "RoleBinding"}:        {stages: []stage{running}, grants: true},
	{Group: rbac, Kind: "ClusterRole"}:        clusterRights,
	{Group: rbac, Kind: "ClusterRoleBinding"}: clusterRights,

	{Group: admitting, Kind: "ValidatingWebhookConfiguration"}:   validator("webhook"),
	{Group: admitting, Kind: "ValidatingAdmissionPolicy"}:        validator("validatingadmissionpolicy"),
	{Group: admitting, Kind: "ValidatingAdmissionPolicyBinding"}: validator("validatingadmissionpolicy"),

	{Group: admitting, Kind: "MutatingWebhookConfiguration"}:   mutator,
	{Group: admitting, Kind: "MutatingAdmissionPolicy"}:        mutator,
	{Group: admitting, Kind: "MutatingAdmissionPolicyBinding"}: mutator,
}

func (f *Failure) isGovernedBy(g governor) bool {
	return slices.Contains(g.stages, f.stage()) || g.mutates && f.isMutated()
}

// isMutated reports whether admission made what fails: the template has no such container, or no such image.
func (f *Failure) isMutated() bool {
	images := f.object(f.Template()).Images
	named := failingContainer.FindStringSubmatch(f.Message)
	if len(images) == 0 || named == nil {
		return false
	}
	image, isInTemplate := images[named[1]]
	return !isInTemplate || named[2] != "" && strings.TrimSuffix(named[2], ":") != image
}

// failingContainer has the name of the container that a Pod's message is about, and the image that it cannot pull.
var failingContainer = regexp.MustCompile(`container ([a-z0-9-]+)(?: cannot pull (\S+))?`)

func isGovernor(kind event.GroupKind) bool {
	return kind.Kind != "Node" && governors[kind].stages != nil
}

// refuses reports whether an object is one whose rules Pods fail by, so that its own health says nothing of theirs.
func (f *Failure) refuses(key event.Key) bool {
	return isGovernor(key.GroupKind) || key.Kind == "Namespace" && !f.object(key).Degraded
}

// neededAt has the stages that a Pod's dependency can stop. Any other kind may stop any stage.
var neededAt = map[string][]stage{
	"ConfigMap":             {notAPod, setup, running},
	"Secret":                {notAPod, pulling, setup, running},
	"ServiceAccount":        {notAPod, admission, pulling, setup, running},
	"PersistentVolumeClaim": {notAPod, scheduling, setup, running},
	"Service":               {notAPod, running},
}

// templateFieldsAt has the fields of a Pod's template that can stop it at a stage. At the others, any field can.
var templateFieldsAt = map[stage]*regexp.Regexp{
	pulling: regexp.MustCompile(`\.(image|serviceAccount|runtimeClass)|ontainers\[[^\]]*\]$`),
	scheduling: regexp.MustCompile(`\.(resources|nodeSelector|nodeName|affinity|tolerations|topologySpread|` +
		`volumes|ports|host|priority|scheduler|schedulingGates|runtimeClass|resourceClaims|metadata\.labels)|ontainers\[[^\]]*\]$`),
}

var (
	// versionLabel changes with every release, and does nothing.
	versionLabel = regexp.MustCompile(`labels(\[(helm\.sh/chart|app\.kubernetes\.io/version)\]|\.(chart|version))$`)
	// restartMark is set only to have the Pods replaced.
	restartMark = regexp.MustCompile(`(?i)annotations.*(restartedAt|checksum|hash|reloader|rollme|redeploy)`)
	// housekeeping is the fields of a workload that say how to roll it out, and not what runs.
	housekeeping = regexp.MustCompile(`^spec\.(\w*HistoryLimit|progressDeadline|minReady|strategy|updateStrategy|ttl)`)
	// namespaceRule is the labels and annotations of a Namespace that act on its Pods.
	namespaceRule = regexp.MustCompile(`pod-security|inject|istio\.io|node-selector|scc\.|[tT]olerations`)
	injectionRule = regexp.MustCompile(`inject|istio\.io`)
	// switchField turns something off.
	switchField = regexp.MustCompile(`(?i)replicas|instances|suspend|pause|unschedulable|disable|enabled|hibernat|` +
		`stop|^spec$`)
)

// choosesNodes matches the fields that switch a DaemonSet off, by leaving it no Node.
var choosesNodes = regexp.MustCompile(`\.(nodeSelector|affinity|tolerations)`)

// IsSwitch reports whether a field can turn its object off.
func IsSwitch(path string) bool { return !isMetadata(path) && switchField.MatchString(path) }

// Acts reports whether a field can change how anything runs, or restart it.
func Acts(key event.Key, path string) bool {
	f := &Failure{Chain: []event.Key{key}}
	return f.reaches(key, path, notAPod) || inTemplate(path) && restartMark.MatchString(path)
}

func isMetadata(path string) bool { return strings.HasPrefix(path, "metadata.") }

func inTemplate(path string) bool {
	return strings.HasPrefix(path, "spec.template") || strings.HasPrefix(path, "spec.jobTemplate")
}

// reaches reports whether a field of an object can bring about the failure.
func (f *Failure) reaches(key event.Key, path string, at stage) bool {
	switch {
	case versionLabel.MatchString(path):
		return false
	case key.Kind == "Namespace" && f.Reason == "PodSecurity":
		return strings.Contains(path, "pod-security")
	case key.Kind == "Namespace" && at == pulling:
		return f.isMutated() && injectionRule.MatchString(path)
	case key.Kind == "Namespace":
		return at == admission || namespaceRule.MatchString(path) || key == f.root()
	case governors[key.GroupKind].mutates && at != admission:
		return !isMetadata(path) && !strings.Contains(path, "caBundle")
	case key.Kind == "Node":
		return !isMetadata(path) || at == scheduling && strings.HasPrefix(path, "metadata.labels")
	case isWorkload(key):
		return f.reachesThroughWorkload(key, path, at)
	case key.Kind == "ConfigMap" || key.Kind == "Secret":
		return !isMetadata(path)
	}
	// Controllers take orders from the annotations of an Ingress, a Service or a ServiceAccount.
	return !isMetadata(path) || strings.HasPrefix(path, "metadata.annotations")
}

func (f *Failure) reachesThroughWorkload(key event.Key, path string, at stage) bool {
	switch {
	case strings.HasPrefix(path, "spec.strategy") && strings.Contains(f.Message, "maxUnavailable"):
		return true
	case isMetadata(path), housekeeping.MatchString(path), restartMark.MatchString(path):
		return false
	case path == "spec.replicas":
		return key == f.root() || at == notAPod || f.signs(key, path)
	case inTemplate(path) && templateFieldsAt[at] != nil:
		return templateFieldsAt[at].MatchString(path)
	}
	return true
}
