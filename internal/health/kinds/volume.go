package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusfold/statusfold/internal/health/kind"
	"github.com/statusfold/statusfold/internal/health/state"
)

func init() {
	kind.Define(kind.Spec[volume]{
		Kinds: only(volumeKind),
		Tags: func(v *volume, _ kind.Key) []string {
			return []string{kind.EveryTag(volumeKind, ""), classTag(v.Spec.Class)}
		},
		Judge: (*volume).judge,
	})
}

// volume is a PersistentVolume.
type volume struct {
	kind.Base
	Spec struct {
		Class       string              `json:"storageClassName"`
		Mode        string              `json:"volumeMode"`
		Reclaim     string              `json:"persistentVolumeReclaimPolicy"`
		AccessModes []string            `json:"accessModes"`
		Capacity    corev1.ResourceList `json:"capacity"`
		Claim       struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"claimRef"`
		NodeAffinity struct {
			Required *corev1.NodeSelector `json:"required"`
		} `json:"nodeAffinity"`
	} `json:"spec"`
	Status struct {
		Phase string    `json:"phase"`
		Since time.Time `json:"lastPhaseTransitionTime"`
	} `json:"status"`
}

func (v *volume) judge(s *kind.Subject) kind.Verdict {
	switch {
	case v.Status.Phase == "Bound" && v.Metadata.Deleting():
		return kind.Verdict{DeletionHeld: "the claim " + v.Spec.Claim.Namespace + "/" + v.Spec.Claim.Name +
			" still uses it"}
	case v.Status.Phase != "Released" || v.Spec.Reclaim != "Delete":
		return s.ByStatus()
	}
	// A CSI driver tells of a failed deletion by Event alone. The first tries fail until the disk is detached.
	refusal := s.Warned("VolumeFailedDelete")
	since := s.WaitingSince("", cmp.Or(v.Status.Since, refusal.FirstTimestamp))
	message := kind.Quoting("its claim has been deleted, but its storage has not", refusal.Message)
	if refusal.Reason == "" {
		return kind.Waiting(since, "Released", message).Within(stallFactor*s.Patience(), state.Unknown)
	}
	return kind.Waiting(since, refusal.Reason, message).Within(stallFactor*s.Patience(), state.Degraded)
}

func classTag(class string) string { return kind.Tag("volumes", storageClassKind.Key("", class)) }

// volumeAffinity returns the name of a claim's volume, and the Nodes that can reach it. That is nil if all can.
func volumeAffinity(c kind.Cluster, claimKey kind.Key) (string, *corev1.NodeSelector) {
	bound := kind.As[claim](c.Get(claimKey))
	if bound == nil || bound.Spec.Volume == "" {
		return "", nil
	}
	v := kind.As[volume](c.Get(volumeKind.Key("", bound.Spec.Volume)))
	if v == nil {
		return "", nil
	}
	return bound.Spec.Volume, v.Spec.NodeAffinity.Required
}

// explainVolumes says what rules out the volume that comes nearest to fitting a claim. It returns "" if one fits.
func (c *claim) explainVolumes(cluster kind.Cluster, key kind.Key) string {
	if !cluster.Observes(volumeKind) {
		return ""
	}
	wanted, class := c.Spec.Volume, c.Spec.Class
	candidates := cluster.Find(kind.EveryTag(volumeKind, ""), func(object *kind.Object) bool {
		v := kind.As[volume](object)
		if wanted != "" {
			return object.Name == wanted
		}
		return v.Spec.Class == class || v.Status.Phase == "Available"
	})
	if len(candidates) == 0 {
		if wanted != "" || class != "" {
			return ""
		}
		return "it names no StorageClass, and no volume is available"
	}
	// A volume that serves another claim is the last resort.
	distance := func(object *kind.Object) int {
		v := kind.As[volume](object)
		return 2*len(c.obstacles(v, key)) + strings.Count(v.Status.Phase, "Bound")
	}
	nearest := slices.MinFunc(candidates, func(a, b *kind.Object) int { return cmp.Compare(distance(a), distance(b)) })
	obstacles := c.obstacles(kind.As[volume](nearest), key)
	if len(obstacles) == 0 {
		return ""
	}
	return "the nearest volume, " + nearest.Name + ", " + strings.Join(obstacles, ", and ")
}

func (c *claim) obstacles(v *volume, key kind.Key) []string {
	var found []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	taken := v.Spec.Claim
	another := taken.Name != "" && claimKind.Key(taken.Namespace, taken.Name) != key
	switch {
	case v.Status.Phase == "Released" && (!another || taken.Namespace == key.Namespace):
		add(true, "is Released, and its claimRef still names the deleted claim %s", taken.Name)
	case another && taken.Namespace == key.Namespace:
		add(true, "is taken by the claim %s", taken.Name)
	case another:
		add(true, "is taken by a claim in another namespace")
	}
	has, wants := v.Spec.Capacity[corev1.ResourceStorage], c.Spec.Resources.Requests[corev1.ResourceStorage]
	add(has.Cmp(wants) < 0, "has %s where it requests %s", has.String(), wants.String())
	for _, mode := range c.Spec.AccessModes {
		add(!slices.Contains(v.Spec.AccessModes, mode), "offers %s where it asks for %s",
			strings.Join(v.Spec.AccessModes, ", "), mode)
	}
	add(v.Spec.Class != c.Spec.Class, "has the class %q where it asks for %q", v.Spec.Class, c.Spec.Class)
	hasMode, wantsMode := cmp.Or(v.Spec.Mode, "Filesystem"), cmp.Or(c.Spec.Mode, "Filesystem")
	add(hasMode != wantsMode, "has the volumeMode %s where it asks for %s", hasMode, wantsMode)
	if selector, err := metav1.LabelSelectorAsSelector(c.Spec.Selector); err == nil && c.Spec.Selector != nil {
		add(!selector.Matches(v.Metadata.Labels), "lacks the labels %s", selector)
	}
	return found
}
