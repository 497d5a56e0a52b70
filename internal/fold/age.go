package fold

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CompareAge orders creation times, oldest first. A manifest without one has yet
// to be created, so it is younger than any object that has.
func CompareAge(a, b metav1.Time) int {
	if a.IsZero() || b.IsZero() {
		return b.Compare(a.Time)
	}
	return a.Compare(b.Time)
}
