package audit

import (
	"context"
	"slices"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/health/excerpt"
	"github.com/statusfold/statusfold/internal/health/ranking"
	"github.com/statusfold/statusfold/internal/health/state"
)

// Surroundings is what bears on a healthy object. Most applications stay ready while they answer with
// errors, and whoever asks about one has a reason to.
type Surroundings struct {
	// Doubts are what it depends on that is degraded, switched off or a suspect, nearest first.
	Doubts []Link `json:"doubts"`
	// Changes are the last hour's edits to it and to what it depends on, newest first.
	Changes []Edit `json:"changes"`
	// Logs has the errors of one Pod of each of the nearest workloads. A database has none.
	Logs []PodErrors `json:"logs"`
}

// PodErrors are lines of a log, with credentials masked.
type PodErrors struct {
	Object
	Lines []string `json:"lines"`
}

const (
	// lately is how far back the edits around a healthy object go.
	lately = time.Hour
	// These bound the objects that are looked at, and the logs that are read.
	maxNearby, maxNearbyLogs = 30, 5
)

// nearby is an object and its dependencies, nearest first.
type nearby struct {
	keys   []event.Key
	doubts []Link
}

func walkNearby(ctx context.Context, source judgements, o Object, at time.Time) (nearby, error) {
	found := nearby{keys: []event.Key{o.Key()}, doubts: []Link{}}
	// reachedBy has the link to each. What lies beyond a doubt only repeats it.
	reachedBy, isBeyondDoubt := map[event.Key]state.Edge{}, map[event.Key]bool{}
	for i := 0; i < len(found.keys); i++ {
		key := found.keys[i]
		own, err := source.StateOf(ctx, ObjectOf(o.Cluster, key), at)
		if err != nil {
			return found, err
		}
		if own == nil {
			continue
		}
		doubt, isDoubted := own.doubt(reachedBy[key])
		if isDoubted && i > 0 && !isBeyondDoubt[key] {
			found.doubts = append(found.doubts, doubt)
		}
		for _, next := range own.needs() {
			if len(found.keys) < maxNearby && !slices.Contains(found.keys, next.Key) {
				found.keys = append(found.keys, next.Key)
				reachedBy[next.Key], isBeyondDoubt[next.Key] = next.Edge, isBeyondDoubt[key] || isDoubted && i > 0
			}
		}
	}
	return found, nil
}

// needs includes a copy's owners, which have its template and what that names.
func (s *ObjectState) needs() []state.Dependency {
	needs := slices.Clone(s.Uses)
	if slices.Contains([]string{"Pod", "ReplicaSet", "Job"}, s.Kind) {
		for _, owner := range s.Owners {
			needs = append(needs, state.Dependency{Key: owner})
		}
	}
	return needs
}

func (s *ObjectState) doubt(how state.Edge) (Link, bool) {
	link := s.link()
	link.Via, link.Inferred, link.Source = how.Via, how.Inferred, how.Source
	suspect := s.Detail.Suspect
	if suspect != nil && s.State != state.Degraded {
		link.Reason, link.Message = suspect.Reason, suspect.Message
	}
	isOff := s.State == state.Suspended && s.Kind != "Node" // a cordon stops nothing that runs
	return link, !s.Ignored && (s.State == state.Degraded || s.Outage || isOff || suspect != nil)
}

func (d *Diagnosis) surround(around nearby) {
	d.Surroundings = &Surroundings{Doubts: around.doubts, Changes: []Edit{}, Logs: []PodErrors{}}
	if len(around.doubts) > 0 {
		d.Next = "statusfold why " + around.doubts[0].Argument()
	}
}

// addChanges keeps the edits that can have changed how something runs.
func (s *Surroundings) addChanges(edits []Edit, healthySince time.Time) {
	edits = slices.DeleteFunc(edits, func(e Edit) bool {
		if e.Action == "created" {
			return !e.At.After(healthySince) // it came with the rest
		}
		return len(e.Fields) > 0 && !slices.ContainsFunc(e.Fields, func(path string) bool { return ranking.Acts(e.Key(), path) })
	})
	slices.SortStableFunc(edits, func(a, b Edit) int { return b.At.Compare(a.At) })
	s.Changes = append(s.Changes, edits[:min(len(edits), ranking.MaxEdits)]...)
}

// AddSurroundings completes the diagnosis of a healthy object.
func (r *Reader) AddSurroundings(ctx context.Context, d *Diagnosis, at time.Time) error {
	return r.lookingUp(ctx, func(snapshot *Reader) error {
		around, err := walkNearby(ctx, snapshot, d.Object, at)
		if err != nil {
			return err
		}
		edits, err := snapshot.editsAround(ctx, d.Object, around.keys, at)
		d.surround(around)
		d.Surroundings.addChanges(edits, d.Stretch.From)
		return err
	})
}

// editsAround also has the edits of the namespace's NetworkPolicies, which nothing names.
func (r *Reader) editsAround(ctx context.Context, o Object, keys []event.Key, at time.Time) ([]Edit, error) {
	if at.IsZero() {
		at = time.Now()
	}
	c := EditFilter{Scope: Scope{Cluster: o.Cluster}, Window: Window{Since: at.Add(-lately), Until: at}}.conditions()
	c.args["keys"], c.args["own_namespace"], c.args["limit"] = keys, o.Namespace, 3*ranking.MaxEdits
	return r.edits(ctx, `(
		SELECT o.* FROM jsonb_to_recordset(@keys) k ("group" text, kind text, namespace text, name text)
		CROSS JOIN LATERAL (
			SELECT * FROM audit.changes o WHERE `+c.String()+` AND (o.api_group, o.kind, o.namespace, o.name)
				= (coalesce(k."group", ''), k.kind, coalesce(k.namespace, ''), k.name) OFFSET 0) o
		UNION
		SELECT * FROM audit.changes o WHERE `+c.String()+` AND (o.namespace, o.kind) = (@own_namespace, 'NetworkPolicy')
		ORDER BY at DESC, seq DESC LIMIT @limit) o`, c.args)
}

// Nearby lists the objects that [Saved.AddSurroundings] looks at.
func (s *Saved) Nearby(ctx context.Context, o Object) ([]event.Key, error) {
	around, err := walkNearby(ctx, s, o, time.Time{})
	return around.keys, err
}

// AddSurroundings completes the diagnosis of a healthy object.
func (s *Saved) AddSurroundings(ctx context.Context, d *Diagnosis, at time.Time) error {
	around, err := walkNearby(ctx, s, d.Object, at)
	if err != nil {
		return err
	}
	var edits []Edit
	for _, key := range around.keys {
		// Where an edit has no time of its own, it gets that of the judging.
		e, actor := s.lastEdit(key, s.judgedAt)
		if e != nil && e.At.After(s.judgedAt.Add(-lately)) && !e.At.Equal(s.judgedAt) {
			e.Key = key
			edits = append(edits, reconstructed(d.Cluster, *e, actor))
		}
	}
	d.surround(around)
	d.Surroundings.addChanges(edits, time.Time{})
	return s.addErrors(ctx, d, around.keys)
}

func (s *Saved) addErrors(ctx context.Context, d *Diagnosis, keys []event.Key) error {
	pods, err := s.onePodOfEach(ctx, keys)
	if err != nil {
		return err
	}
	logs, err := eachLog(ctx, pods[:min(len(pods), maxNearbyLogs)], s.readErrors)
	for i, log := range logs {
		if len(log.lines) > 0 {
			d.Surroundings.Logs = append(d.Surroundings.Logs, PodErrors{Object: pods[i].Object, Lines: log.lines})
		}
		if log.problem != nil && len(d.Unseen) == 0 {
			d.Unseen = append(d.Unseen, "The containers' logs: "+log.problem.Error())
		}
	}
	return err
}

// onePodOfEach has a healthy Pod for each of the objects that is one, or is a workload with any.
// It is the last by name, which for a CronJob is the newest.
func (s *Saved) onePodOfEach(ctx context.Context, keys []event.Key) ([]*ObjectState, error) {
	last := map[event.Key]*ObjectState{}
	for _, o := range s.objects {
		pod := s.states[o.Key()]
		if o.Kind != "Pod" || pod == nil || pod.State != state.Healthy {
			continue
		}
		workload, _, err := usesOf(ctx, s, pod, time.Time{})
		if err != nil {
			return nil, err
		}
		if o.Key() == keys[0] {
			workload = o.Key()
		}
		last[workload] = pod
	}
	var pods []*ObjectState
	for _, key := range keys {
		if last[key] != nil {
			pods = append(pods, last[key])
		}
	}
	return pods, nil
}

func (s *Saved) readErrors(ctx context.Context, pod *ObjectState) podLog {
	read := s.Logs
	if s.RecentLogs != nil && !pod.Detail.Finished {
		read = s.RecentLogs
	}
	if read == nil {
		return podLog{}
	}
	text, err := read(ctx, pod.Key(), s.containerOf(pod))
	return podLog{lines: excerpt.Errors(text), problem: err}
}
