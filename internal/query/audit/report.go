package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
)

// Limits of a report. [Incident.Objects] counts all that it leaves out.
const (
	maxImpacts  = 200
	maxChains   = 10
	maxFollowed = 10
	maxSteps    = 6
)

// Report is one incident in full.
type Report struct {
	Incident
	// Until is the incident's end or, while it is open, the time of the report.
	Until time.Time `json:"until"`
	// Chains lead to the root from the affected objects that nothing affected depends on.
	Chains [][]Link `json:"chains"`
	Impact []Impact `json:"impact"`
	// Changes are the edits before it, likeliest first, and During those while it lasted, oldest first.
	Changes []Edit `json:"changes"`
	During  []Edit `json:"changes_during"`
	// Repair is the last edit before everything recovered.
	Repair   *Edit    `json:"repair"`
	Timeline []Entry  `json:"timeline"`
	Gaps     []Gap    `json:"gaps"`
	Caveats  []Caveat `json:"caveats"`
}

// Impact is what an incident did to one object. Neither length counts time that was not observed.
type Impact struct {
	Object
	Stretches []Stretch `json:"stretches"`
	Degraded  Seconds   `json:"degraded_seconds"`
	// Unavailable is the part of that with nothing serving. It is nil for a kind that does not serve.
	Unavailable *Seconds `json:"unavailable_seconds"`
}

// Entry is one line of a timeline. Seq is set for an edit.
type Entry struct {
	At     time.Time `json:"at"`
	Text   string    `json:"text"`
	Object Object    `json:"object,omitzero"`
	Seq    *int64    `json:"seq,omitempty"`
}

// Report returns an incident as it stood at a time, or a [NotFoundError]. After a merge it returns the one that went on.
func (r *Reader) Report(ctx context.Context, cluster, id string, at time.Time) (*Report, error) {
	incident, err := r.incident(ctx, cluster, id, at)
	if err != nil {
		return nil, err
	}
	clusters, err := r.Clusters(ctx, incident.Cluster)
	if err != nil || len(clusters) == 0 {
		return nil, cmp.Or[error](err, &NotFoundError{"there is no cluster " + incident.Cluster})
	}
	now := cmp.Or(at, clusters[0].Now)
	p := &Report{Incident: *incident, Until: *cmp.Or(incident.EndedAt, &now), Chains: [][]Link{}}
	question, window := Question{Scope: p.Root().Scope(), States: true}, Window{p.StartedAt, p.Until}
	if p.Gaps, err = r.Gaps(ctx, p.Cluster, window); err != nil {
		return nil, err
	}
	if err := r.addImpact(ctx, p, &clusters[0]); err != nil {
		return nil, err
	}
	for _, i := range p.Impact {
		if kind := i.Key().GroupKind; !slices.Contains(question.Kinds, kind) {
			question.Kinds = append(question.Kinds, kind)
		}
	}
	// A missing Secret is a root though Secrets are never observed.
	if question.Name, question.Also = "", question.Kinds[:1]; len(question.Kinds) > 1 && !slices.ContainsFunc(p.Impact, func(i Impact) bool { return i.Kind == p.RootKind }) {
		question.Kinds = question.Kinds[1:]
	}
	p.Gaps = slices.DeleteFunc(p.Gaps, func(g Gap) bool { return !question.reads(g.groupKind()) })
	if p.EndedAt == nil {
		window.Until = at
	}
	if p.Caveats, err = r.CaveatsOn(ctx, window, question); err != nil {
		return nil, err
	}
	if err := r.addChains(ctx, p); err != nil {
		return nil, err
	}
	if err := r.addEdits(ctx, p); err != nil {
		return nil, err
	}
	p.addTimeline()
	return p, nil
}

func (r *Reader) addImpact(ctx context.Context, p *Report, cluster *Cluster) (err error) {
	p.Impact, err = collect(ctx, r, func(i *Impact) []any { return i.columns(&i.Stretches) }, `
		SELECT o.cluster, o.api_group, o.kind, o.namespace, o.name,
			jsonb_agg(jsonb_build_object('valid_from', valid_from, 'valid_to', CASE WHEN valid_to <= $3 THEN valid_to END) ORDER BY valid_from)
		FROM audit.incident_objects o WHERE o.cluster = $1 AND o.incident_id = $2 AND valid_from <= $3
			-- Of thousands of Pods, only the first need their stretches.
			AND o.name = ANY (ARRAY(
				SELECT o.name FROM audit.health_keys o WHERE o.role = 'impact' AND o.cluster = $1 AND o.part = ANY ($5) GROUP BY o.api_group, o.kind, o.namespace, o.name
				ORDER BY `+prominence+`, min((SELECT min(at) FROM audit.health_versions WHERE output_id = o.output_id)) LIMIT $4))
		GROUP BY 1, 2, 3, 4, 5 ORDER BY `+prominence+`, min(valid_from), `+objectOrder+` LIMIT $4`, p.Cluster, p.ID, p.Until, maxImpacts, p.ids)
	if err != nil {
		return err
	}
	var keys []event.Key
	for _, i := range p.Impact {
		keys = append(keys, i.Key())
	}
	window := Window{p.StartedAt, p.Until}
	serving, err := r.serving(ctx, among(p.Cluster, keys), window)
	for n := range p.Impact {
		i := &p.Impact[n]
		var windows []Window
		for _, s := range i.Stretches {
			windows = append(windows, s.window())
		}
		degraded := cluster.covered(window, p.Gaps, Question{Scope: i.Scope(), States: true}).within(spansOf(windows...))
		i.Degraded = degraded.length()
		if found := slices.IndexFunc(serving, func(s served) bool { return s.Object == i.Object }); found >= 0 {
			i.Unavailable = new(degraded.within(spansOf(serving[found].down...)).length())
		}
	}
	return err
}

// addChains takes each object's chain at the time when the root's kind was settled, or as near to that as it was degraded.
func (r *Reader) addChains(ctx context.Context, p *Report) error {
	var settled time.Time
	if err := r.db.QueryRow(ctx, `SELECT at FROM audit.incident_versions WHERE output_id = $1 AND root_kind = $2 ORDER BY at LIMIT 1`,
		p.outputID, p.RootKind).Scan(&settled); err != nil {
		return err
	}
	shown := map[Object]bool{}
	for _, i := range p.Impact {
		if len(p.Chains) == maxChains || len(p.Chains) > 0 && (i.Kind == "Pod" || i.Kind == "ReplicaSet") {
			break
		}
		if shown[i.Object] {
			continue
		}
		moment := i.Stretches[len(i.Stretches)-1].From
		if n := slices.IndexFunc(i.Stretches, func(s Stretch) bool { return s.window().Until.After(settled) }); n >= 0 {
			moment = slices.MaxFunc([]time.Time{settled, i.Stretches[n].From}, time.Time.Compare)
		}
		d, err := diagnose(ctx, r, i.Object, moment)
		if err != nil {
			return err
		}
		if d.Root == nil {
			continue
		}
		// An earlier chain may be the end of this one.
		p.Chains = slices.DeleteFunc(p.Chains, func(chain []Link) bool {
			return slices.ContainsFunc(d.Chain, func(l Link) bool { return l.Object == chain[0].Object })
		})
		p.Chains = append(p.Chains, d.Chain)
		for _, link := range d.Chain {
			shown[link.Object] = true
		}
	}
	return nil
}

func (r *Reader) addEdits(ctx context.Context, p *Report) (err error) {
	var during []int64
	if err := r.db.QueryRow(ctx, `SELECT ARRAY(SELECT seq FROM audit.related_changes($1, $2, $3, $4, $3, $4) ORDER BY at DESC, seq DESC LIMIT 20)`,
		p.Cluster, p.chain, p.noticedAt, *cmp.Or(p.RecoveredAt, &p.Until)).Scan(&during); err != nil {
		return err
	}
	slices.Reverse(during)
	if p.During, err = r.editsBySeq(ctx, p.Cluster, during); err != nil {
		return err
	}
	// What was logged just after the start is its cause only if nothing came before.
	if len(p.changeSeqs) > 0 {
		p.During = slices.DeleteFunc(p.During, func(e Edit) bool { return e.Seq == p.changeSeqs[0] })
	}
	if len(p.During) > 0 && p.RecoveredAt != nil {
		p.Repair = &p.During[len(p.During)-1]
	}
	p.Changes, err = r.editsBySeq(ctx, p.Cluster, slices.DeleteFunc(slices.Clone(p.changeSeqs), func(seq int64) bool {
		return seq != p.changeSeqs[0] && slices.Contains(during, seq)
	}))
	return err
}

func (p *Report) addTimeline() {
	p.Timeline = []Entry{}
	if p.Inherited {
		p.Timeline = append(p.Timeline, Entry{At: p.StartedAt, Text: "It was already broken. When that began is not known"})
	}
	for _, e := range slices.Concat(p.Changes[:min(len(p.Changes), 3)], p.During) {
		p.Timeline = append(p.Timeline, Entry{At: e.At, Text: e.String(), Object: e.Object, Seq: &e.Seq})
	}
	for n, i := range p.Impact[:min(len(p.Impact), maxFollowed)] {
		if n > 0 && i.Object != p.Root() && (i.Kind == "Pod" || i.Kind == "ReplicaSet") {
			continue
		}
		// Of an object that flaps, the first and the last stretch tell the story.
		stretches := i.Stretches
		if len(stretches) > maxSteps {
			stretches = []Stretch{{From: stretches[0].From, To: stretches[len(stretches)-1].To}}
		}
		for n, s := range stretches {
			text := i.Key().String() + " turned degraded"
			if n == 0 && p.Inherited {
				text = i.Key().String() + " was first seen degraded"
			}
			if len(stretches) < len(i.Stretches) {
				text += fmt.Sprintf(", for the first of %d times", len(i.Stretches))
			}
			if p.Timeline = append(p.Timeline, Entry{At: s.From, Text: text, Object: i.Object}); s.To != nil {
				p.Timeline = append(p.Timeline, Entry{At: *s.To, Text: i.Key().String() + " was no longer degraded", Object: i.Object})
			}
		}
	}
	if p.EndedAt != nil {
		p.Timeline = append(p.Timeline, Entry{At: *p.EndedAt, Text: "The incident ended"})
	}
	slices.SortStableFunc(p.Timeline, func(a, b Entry) int { return a.At.Compare(b.At) })
}
