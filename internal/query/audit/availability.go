package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/statusfold/statusfold/internal/event"
)

// Availability divides a period for one object. Its four lengths add up to the period.
type Availability struct {
	Object
	Since       time.Time `json:"since"`
	Until       time.Time `json:"until"`
	Available   Seconds   `json:"available_seconds"`
	Unavailable Seconds   `json:"unavailable_seconds"`
	NotObserved Seconds   `json:"not_observed_seconds"`
	// Absent is the time when the object is known not to have existed.
	Absent Seconds `json:"absent_seconds"`
	// Incidents has the ids of those that degraded it, oldest first.
	Incidents []string `json:"incidents"`
}

// Availability reports on each object in a scope that can serve, and that existed in a window.
// An open window starts with what the log has, and ends now.
func (r *Reader) Availability(ctx context.Context, scope Scope, selector labels.Selector, window Window) ([]Availability, error) {
	clusters, err := r.Clusters(ctx, scope.Cluster)
	if err != nil {
		return nil, err
	}
	all := []Availability{}
	for _, c := range clusters {
		if c.StartedAt == nil {
			continue
		}
		own := Window{cmp.Or(window.Since, *cmp.Or(c.RetainedFrom, c.StartedAt)), cmp.Or(window.Until, c.Now)}
		scope.Cluster = c.Name
		more, err := r.availabilityOn(ctx, &c, scope, selector, own)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

// served is when an object existed, and when it was and was not serving.
type served struct {
	Object
	existed, up, down []Window
}

// serving returns the stretches that touch a window, of the objects that c selects and that have an availability.
func (r *Reader) serving(ctx context.Context, c *clauses, window Window) ([]served, error) {
	type row struct {
		Object
		Stretch
		available *bool
	}
	c.args["since"], c.args["until"] = window.Since, window.Until
	rows, err := collect(ctx, r, func(s *row) []any { return s.columns(&s.From, &s.To, &s.available) }, `
		SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name, v.at, v.next_at, (v.body -> 'available')::boolean
		FROM (SELECT * FROM audit.health_keys o WHERE o.role = 'state' AND o.kind NOT IN ('Pod', 'Job') AND `+c.String()+` OFFSET 0) o
		CROSS JOIN LATERAL (
			SELECT v.at, v.seq, v.ended, v.body, lead(v.at) OVER (ORDER BY v.at, v.seq) AS next_at FROM audit.health_versions v
			WHERE v.output_id = o.output_id AND v.changed AND v.at <= @until AND v.at >= coalesce((
				SELECT max(f.at) FROM audit.health_versions f WHERE f.output_id = o.output_id AND f.changed AND f.at <= @since), @since)) v
		WHERE NOT v.ended ORDER BY `+objectOrder+`, v.at, v.seq`, planEachTime, c.args)
	var objects []served
	for _, row := range rows {
		if len(objects) == 0 || objects[len(objects)-1].Object != row.Object {
			objects = append(objects, served{Object: row.Object})
		}
		s := &objects[len(objects)-1]
		if s.existed = append(s.existed, row.window()); row.available != nil && *row.available {
			s.up = append(s.up, row.window())
		} else if row.available != nil {
			s.down = append(s.down, row.window())
		}
	}
	return slices.DeleteFunc(objects, func(s served) bool { return len(s.up)+len(s.down) == 0 }), err
}

func (r *Reader) availabilityOn(ctx context.Context, cluster *Cluster, scope Scope, selector labels.Selector, window Window) ([]Availability, error) {
	c := where(scope)
	c.labelledAt(selector, window.Until)
	// A Deployment stands for its ReplicaSets, unless those are asked for.
	c.add(len(scope.Kinds) == 0, "o.kind <> 'ReplicaSet'")
	objects, err := r.serving(ctx, c, window)
	if err != nil {
		return nil, err
	}
	gaps, err := r.Gaps(ctx, cluster.Name, window)
	if err != nil {
		return nil, err
	}
	impacts, err := r.impacts(ctx, where(scope), window)
	if err != nil {
		return nil, err
	}
	incidents := map[Object][]string{}
	for _, i := range impacts {
		if !slices.Contains(incidents[i.Object], i.incident) {
			incidents[i.Object] = append(incidents[i.Object], i.incident)
		}
	}
	var all []Availability
	observed, period := map[event.GroupKind]spans{}, spansOf(window)
	for _, o := range objects {
		kind := o.Key().GroupKind
		if _, found := observed[kind]; !found {
			judged, err := r.judged(ctx, cluster.Name, kind)
			if err != nil {
				return nil, err
			}
			observed[kind] = cluster.covered(window, gaps, Question{Scope: o.Scope(), States: true}).within(judged)
		}
		a := Availability{Object: o.Object, Since: window.Since, Until: window.Until, Incidents: append([]string{}, incidents[o.Object]...),
			Available: observed[kind].within(spansOf(o.up...)).length(), Unavailable: observed[kind].within(spansOf(o.down...)).length(),
			Absent: observed[kind].without(spansOf(o.existed...)).length()}
		a.NotObserved = period.length() - a.Available - a.Unavailable - a.Absent
		all = append(all, a)
	}
	return all, nil
}

// impact is a row of audit.incident_objects.
type impact struct {
	Object
	incident string
	Stretch
}

// impacts returns those that c selects and that touch a closed window, oldest first.
func (r *Reader) impacts(ctx context.Context, c *clauses, window Window) ([]impact, error) {
	c.args["since"], c.args["until"] = window.Since, window.Until
	// The incidents are chosen first, and by their cheapest columns, so that those long over cost little.
	chosen := "true"
	if c.args["name"] != "" {
		chosen = `k.name IN (
			SELECT (SELECT coalesce(i.merged_into, i.id) FROM audit.incidents i WHERE (i.cluster, i.id) = (o.cluster, o.part))
			FROM audit.health_keys o WHERE o.role = 'impact' AND @namespace IN ('', o.namespace) AND o.name = @name)`
	}
	return collect(ctx, r, func(i *impact) []any { return i.columns(&i.incident, &i.From, &i.To) }, `
		SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name, o.incident_id, o.valid_from, o.valid_to
		FROM (
			SELECT k.cluster, k.name FROM audit.health_keys k
			WHERE k.role = 'incident' AND @cluster IN ('', k.cluster) AND `+chosen+` AND (
				SELECT NOT v.ended OR v.at >= @since FROM audit.health_versions v WHERE v.output_id = k.output_id ORDER BY v.at DESC, v.seq DESC LIMIT 1)
			OFFSET 0) k
		CROSS JOIN LATERAL (
			SELECT * FROM audit.incident_objects o WHERE (o.cluster, o.incident_id) = (k.cluster, k.name) AND `+c.String()+` OFFSET 0) o
		WHERE o.valid_from <= @until AND (o.valid_to IS NULL OR o.valid_to > @since)
		ORDER BY o.valid_from`, c.args)
}
