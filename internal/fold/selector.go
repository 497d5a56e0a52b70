package fold

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selector is metav1.LabelSelectorAsSelector for folds: of several bad labels, it always reports the same one.
func Selector(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector != nil {
		for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
			if _, err := labels.ValidatedSelectorFromSet(labels.Set{key: selector.MatchLabels[key]}); err != nil {
				return nil, err
			}
		}
	}
	return metav1.LabelSelectorAsSelector(selector)
}
