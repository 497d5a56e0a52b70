package faults

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold/target"
	"github.com/statusfold/statusfold/internal/query/manifest"
	"github.com/statusfold/statusfold/internal/query/plan"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv/pipeline"
)

// converged folds the cluster's objects from scratch, and compares the result with them. It leaves
// out the writer's own comparison, and can: nobody else writes these statuses and objects.
func (c *cluster) converged(t *testing.T, projections ...string) error {
	t.Helper()
	counts := func(projection string) bool { return len(projections) == 0 || slices.Contains(projections, projection) }
	var objects []manifest.Object
	live := map[event.Key]*unstructured.Unstructured{}
	for _, kind := range kinds {
		if kind == "nodes" && !counts("firewall") {
			continue // another scenario may have made one too big to read
		}
		for _, object := range c.List(t, kind, "") {
			groupKind, _ := event.KindOf(object.GetAPIVersion(), object.GetKind())
			live[groupKind.Key(object.GetNamespace(), object.GetName())] = &object
			objects = append(objects, manifest.Object{Unstructured: &object, Origin: "the cluster"})
		}
	}
	result, err := plan.Fold(objects, plan.Options{})
	if err != nil {
		return err
	}
	wanted := map[event.Key][]*unstructured.Unstructured{}
	for _, item := range result.Items {
		if counts(item.Projection) {
			wanted[item.Key] = append(wanted[item.Key], item.Object)
		}
	}
	var problems []error
	for key, outputs := range wanted {
		if err := holds(live[key], outputs); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", key, err))
		}
	}
	generatedBy := map[string]string{"IngressNodeFirewallNodeState": "firewall", "Ingress": "ingress"}
	for key := range live {
		if projection := generatedBy[key.Kind]; projection != "" && counts(projection) && wanted[key] == nil {
			problems = append(problems, fmt.Errorf("%s exists, but is not wanted", key))
		}
	}
	return errors.Join(problems...)
}

func holds(live *unstructured.Unstructured, outputs []*unstructured.Unstructured) error {
	if live == nil {
		return errors.New("it is missing")
	}
	differs := func(part string, have, want any) error {
		if target.Equivalent(have, want) {
			return nil
		}
		return fmt.Errorf("its %s is %v, want %v", part, have, want)
	}
	err := differs("status", timelessStatus(live), timelessStatus(outputs...))
	if want := outputs[0]; want.Object["spec"] != nil {
		err = errors.Join(err, differs("spec", live.Object["spec"], want.Object["spec"]),
			differs("list of owners", owners(live), owners(want)))
	}
	return err
}

// timelessStatus joins the objects' statuses, with conditions by type and without their times.
func timelessStatus(objects ...*unstructured.Unstructured) map[string]any {
	joined, conditions := map[string]any{}, map[string]any{}
	for _, object := range objects {
		status, _, _ := unstructured.NestedMap(object.Object, "status")
		maps.Copy(joined, status)
		for _, condition := range target.Objects(status["conditions"]) {
			delete(condition, "lastTransitionTime")
			conditions[fmt.Sprint(condition["type"])] = condition
		}
	}
	joined["conditions"] = conditions
	return joined
}

func owners(object *unstructured.Unstructured) string {
	var names []string
	for _, owner := range object.GetOwnerReferences() {
		names = append(names, owner.Name+" "+string(owner.UID))
	}
	slices.Sort(names)
	return fmt.Sprint(names)
}

func verified(t *testing.T, p *pipeline.Pipeline) error {
	t.Helper()
	var output bytes.Buffer
	if status := cli.Run(t.Context(), []string{"verify", "--postgres-url", p.PostgresURL, "--cluster", p.Cluster}, nil, &output, &output); status != 0 {
		return fmt.Errorf("verify exited with %d:\n%s", status, &output)
	}
	return nil
}

// undoubled finds an event that repeats its object's last one, or any earlier one by its resourceVersion.
// A restored etcd brings back old resourceVersions, so those are compared only on one side of each restore.
func undoubled(p *pipeline.Pipeline, etcdRestoredAt ...int64) error {
	doubles, err := p.TryRows(`
		SELECT seq, kind, name FROM (
			SELECT seq, kind, name, resource_version,
				(op, uid, object, error) IS NOT DISTINCT FROM (lag(op) OVER w, lag(uid) OVER w, lag(object) OVER w, lag(error) OVER w) AS same,
				row_number() OVER (PARTITION BY api_group, kind, namespace, name, op, resource_version,
					(SELECT count(*) FROM unnest($2::bigint[]) restore WHERE restore < seq) ORDER BY seq) AS nth
			FROM audit.events WHERE cluster = $1 WINDOW w AS (PARTITION BY api_group, kind, namespace, name ORDER BY seq)) e
		WHERE same OR nth > 1 AND resource_version <> '' ORDER BY seq`, p.Cluster, etcdRestoredAt)
	return cmp.Or(err, none("doubled events", doubles))
}

// inOrder finds a record that is numbered out of turn, or timed before the last.
func inOrder(p *pipeline.Pipeline) error {
	strays, err := p.TryRows(`
		SELECT seq FROM (
			SELECT seq, at, lag(seq, 1, 0) OVER w AS last_seq, lag(at) OVER w AS last_at
			FROM statusfold.log WHERE cluster = $1 WINDOW w AS (ORDER BY seq)) l
		WHERE seq <> last_seq + 1 OR at < last_at`, p.Cluster)
	return cmp.Or(err, none("records out of order", strays))
}

func none(what string, rows []string) error {
	if len(rows) > 0 {
		return fmt.Errorf("%s: %q", what, rows)
	}
	return nil
}
