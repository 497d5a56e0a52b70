package store

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Place is a namespace in a cluster, to which a reader may be limited. An empty field stands for all.
type Place struct{ Cluster, Namespace string }

// spell gives places the form that the database has them in.
func spell(places []Place) (spelt []string, err error) {
	for _, p := range places {
		for _, name := range []string{p.Cluster, p.Namespace} {
			if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
				return nil, fmt.Errorf("%q is not the name of a cluster or a namespace", name)
			}
		}
		spelt = append(spelt, cmp.Or(p.Cluster, "*")+"/"+cmp.Or(p.Namespace, "*"))
	}
	return spelt, nil
}

// Narrowing is the value of the setting statusfold.narrow that leaves only those places.
func Narrowing(places []Place) (string, error) {
	spelt, err := spell(places)
	return cmp.Or(strings.Join(spelt, ","), "nowhere"), err
}
