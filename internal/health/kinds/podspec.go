package kinds

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/kind"
)

type podTemplate struct {
	Metadata struct {
		Labels kind.Labels `json:"labels"`
	} `json:"metadata"`
	Spec sharedSpec `json:"spec"`
}

// sharedSpec is decoded once for a workload's versions. It is nil where a template has no spec.
type sharedSpec struct{ spec *podSpec }

var podSpecs kind.Interner[podSpec]

func (s *sharedSpec) UnmarshalJSON(text []byte) (err error) {
	s.spec, err = podSpecs.Decode(text, 0, 0)
	return err
}

func (t *podTemplate) spec() *podSpec { return cmp.Or(t.Spec.spec, emptySpec) }

type podSpec struct {
	NodeSelector kind.Labels                        `json:"nodeSelector"`
	Affinity     *corev1.Affinity                   `json:"affinity"`
	Tolerations  kind.SharedList[corev1.Toleration] `json:"tolerations"`
	Spread       []corev1.TopologySpreadConstraint  `json:"topologySpreadConstraints"`

	SchedulerName      string `json:"schedulerName"`
	PriorityClassName  string `json:"priorityClassName"`
	RuntimeClassName   string `json:"runtimeClassName"`
	ServiceAccountName string `json:"serviceAccountName"`
	RestartPolicy      string `json:"restartPolicy"`
	DNSPolicy          string `json:"dnsPolicy"`
	HostNetwork        bool   `json:"hostNetwork"`

	// Resources are those of the Pod as a whole, which stand in for its containers' sum.
	Resources struct {
		Requests resourceList `json:"requests"`
	} `json:"resources"`

	Gates            []reference                    `json:"schedulingGates"`
	DeviceClaims     []deviceClaim                  `json:"resourceClaims"`
	ImagePullSecrets []reference                    `json:"imagePullSecrets"`
	InitContainers   kind.SharedList[containerSpec] `json:"initContainers"`
	Containers       kind.SharedList[containerSpec] `json:"containers"`
	Volumes          kind.SharedList[podVolume]     `json:"volumes"`
}

type deviceClaim struct {
	// Name is empty for a claim that is made from a template.
	Name string `json:"resourceClaimName"`
}

type podVolume struct {
	sources
	Name  string `json:"name"`
	Claim *struct {
		Name string `json:"claimName"`
	} `json:"persistentVolumeClaim"`
	Ephemeral *struct{} `json:"ephemeral"`
	Projected struct {
		Sources kind.SharedList[sources] `json:"sources"`
	} `json:"projected"`
}

type containerSpec struct {
	Name          string                         `json:"name"`
	Image         string                         `json:"image"`
	RestartPolicy string                         `json:"restartPolicy"`
	Stdin         bool                           `json:"stdin"`
	EnvFrom       []sources                      `json:"envFrom"`
	Env           variableSources                `json:"env"`
	Ports         kind.SharedList[containerPort] `json:"ports"`
	Resources     struct {
		Requests resourceList `json:"requests"`
		Limits   resourceList `json:"limits"`
	} `json:"resources"`
	Readiness sharedProbe `json:"readinessProbe"`
	Liveness  sharedProbe `json:"livenessProbe"`
	Startup   sharedProbe `json:"startupProbe"`
}

// variableSources has the valueFrom of each variable that is read from a ConfigMap or a Secret.
type variableSources []sources

func (v *variableSources) UnmarshalJSON(text []byte) error {
	var variables []struct {
		ValueFrom sources `json:"valueFrom"`
	}
	err := event.Unmarshal(text, &variables)
	for _, variable := range variables {
		if variable.ValueFrom != (sources{}) {
			*v = append(*v, variable.ValueFrom)
		}
	}
	return err
}

// sharedProbe is nil where a container has none. Most workloads have the same few.
type sharedProbe struct{ probe *probe }

func (s *sharedProbe) UnmarshalJSON(text []byte) error { return kind.DecodeShared(text, &s.probe) }

type containerPort struct {
	Name     string `json:"name"`
	Number   int    `json:"containerPort"`
	HostPort int    `json:"hostPort"`
	Protocol string `json:"protocol"`
}

type probe struct {
	HTTP *probeTarget `json:"httpGet"`
	TCP  *probeTarget `json:"tcpSocket"`
	GRPC *probeTarget `json:"grpc"`

	InitialDelay     int `json:"initialDelaySeconds"`
	Period           int `json:"periodSeconds"`
	FailureThreshold int `json:"failureThreshold"`
}

type probeTarget struct {
	Path string             `json:"path"`
	Port intstr.IntOrString `json:"port"`
}

// sources has every way in which a volume or a variable names a ConfigMap or a Secret.
type sources struct {
	ConfigMap    *reference `json:"configMap"`
	ConfigMapRef *reference `json:"configMapRef"`
	ConfigMapKey *reference `json:"configMapKeyRef"`
	Secret       *reference `json:"secret"`
	SecretRef    *reference `json:"secretRef"`
	SecretKey    *reference `json:"secretKeyRef"`
}

type reference struct {
	Name       string `json:"name"`
	SecretName string `json:"secretName"`
	// Key is set if only one entry is read.
	Key      string `json:"key"`
	Optional bool   `json:"optional"`
}

func namesOf(references []reference) string {
	var names []string
	for _, one := range references {
		names = append(names, one.Name)
	}
	return strings.Join(names, ", ")
}

// configuration is a ConfigMap or a Secret that a spec reads.
type configuration struct {
	object   kind.Key
	entry    string
	optional bool
}

// rootCA is in every Pod, and no edit of anybody's.
const rootCA = "kube-root-ca.crt"

func (p *podSpec) allContainers() []containerSpec {
	if len(p.InitContainers) == 0 {
		return p.Containers
	}
	return slices.Concat(p.InitContainers, p.Containers)
}

// container returns the zero value for a name that the spec lacks.
func (p *podSpec) container(name string) containerSpec {
	for _, spec := range p.allContainers() {
		if spec.Name == name {
			return spec
		}
	}
	return containerSpec{}
}

// runs reports whether a container's image has that in its name.
func (p *podSpec) runs(program string) bool {
	return slices.ContainsFunc(p.Containers, func(c containerSpec) bool { return strings.Contains(c.Image, program) })
}

func (p *podSpec) ports() []containerPort {
	var ports []containerPort
	for _, container := range p.allContainers() {
		ports = append(ports, container.Ports...)
	}
	return ports
}

func (p *podSpec) configurations(namespace string) []configuration {
	var all []sources
	for _, volume := range p.Volumes {
		all = append(all, volume.sources)
		all = append(all, volume.Projected.Sources...)
	}
	for _, container := range p.allContainers() {
		all = append(all, container.EnvFrom...)
		all = append(all, container.Env...)
	}
	var found []configuration
	for _, from := range all {
		of, ref := configMapKind, cmp.Or(from.ConfigMap, from.ConfigMapRef, from.ConfigMapKey)
		if ref == nil {
			of, ref = secretKind, cmp.Or(from.Secret, from.SecretRef, from.SecretKey)
		}
		if ref == nil || ref.Name == rootCA || ref.Name+ref.SecretName == "" {
			continue
		}
		object := of.Key(namespace, cmp.Or(ref.Name, ref.SecretName))
		found = append(found, configuration{object: object, entry: ref.Key, optional: ref.Optional})
	}
	return found
}

// claims lists those of a Pod of that name, or of a template if the name is empty.
func (p *podSpec) claims(namespace, pod string) []kind.Key {
	var keys []kind.Key
	for _, volume := range p.Volumes {
		switch {
		case volume.Claim != nil:
			keys = append(keys, claimKind.Key(namespace, volume.Claim.Name))
		case volume.Ephemeral != nil && pod != "":
			keys = append(keys, claimKind.Key(namespace, pod+"-"+volume.Name))
		}
	}
	return keys
}

func (p *podSpec) dependsOn(d *kind.Dependencies) {
	for _, read := range p.configurations(d.Namespace) {
		d.Add(read.object, kind.Uses)
	}
	for _, claim := range p.claims(d.Namespace, "") {
		d.Add(claim, kind.Uses)
	}
	for _, claim := range p.DeviceClaims {
		d.Named(deviceClaimKind, claim.Name, kind.Uses)
	}
	for _, secret := range p.ImagePullSecrets {
		d.Named(secretKind, secret.Name, kind.Uses)
	}
	d.Named(serviceAccountKind, p.ServiceAccountName, kind.Uses)
	d.Add(priorityClassKind.Key("", p.PriorityClassName), kind.Uses)
	d.Add(runtimeClassKind.Key("", p.RuntimeClassName), kind.Uses)
}

// resourceList is a container's requests or limits. Equal ones share their memory, as each map takes 600 bytes.
type resourceList corev1.ResourceList

func (l *resourceList) UnmarshalJSON(text []byte) error {
	return kind.DecodeShared(text, (*corev1.ResourceList)(l))
}
