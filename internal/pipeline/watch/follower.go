package watch

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/trim"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/kube"
)

// follower trims one kind's objects into the outbox.
type follower struct {
	*demand
	planner *planner
	trimmer *trim.Trimmer
	cache   *kindCache
	// stop returns when nothing more will reach the outbox.
	stop func()
}

func partOf(kind event.GroupKind) string { return "kind " + kind.String() }

func (f *follower) start(ctx context.Context) {
	f.cache = f.planner.out.follow(f.GroupKind)
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	f.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		kube.Follower[*cached]{Resource: f.Resource, Keep: f.keep, Listed: f.listed, Changed: f.changed, Lost: f.lost}.Run(ctx, f.planner.kube)
	}()
}

func (f *follower) keep(object *unstructured.Unstructured) *cached {
	kept := &cached{stamps: stampsOf(managersOf(object))}
	kept.change = f.trimmer.Change(object)
	for _, source := range f.sources {
		if source.Wants == nil {
			continue
		}
		needs, err := source.Wants(kept.change.Object)
		if before := f.cache.objects[kept.change.Key]; err != nil && before != nil {
			needs = before.wants // its last good version stays in force
		}
		kept.wants = append(kept.wants, needs...)
	}
	return kept
}

func (f *follower) listed(api *kube.API, objects map[event.Key]*cached) {
	state := event.KindState{Status: event.NotServed, Plural: f.Plural, ShortNames: f.ShortNames, Namespaced: f.Namespaced}
	if api != nil {
		state = event.KindState{Status: event.Served, Version: api.Resource.Version, Plural: api.Resource.Resource,
			ShortNames: api.ShortNames, Namespaced: api.Namespaced, Paths: f.trimmer.Paths(), Observed: f.observed}
	}
	maps.DeleteFunc(objects, func(key event.Key, _ *cached) bool { return !f.nameable(key) })
	f.planner.log.Info("listed a kind", "kind", f.String(), "status", state.Status, "objects", len(objects))
	f.planner.out.listed(f.cache, state, objects)
	f.reported(nil)
}

// nameable is false for an object that not even a stub could name. The aggregator
// would refuse its message, and so find a hole in every snapshot.
func (f *follower) nameable(key event.Key) bool {
	err := event.CheckKey(key)
	if err != nil {
		f.planner.log.Warn("leaving out an object", "object", event.Cut(key.String(), 200), "error", err)
	}
	return err == nil
}

func (f *follower) lost(cause error) {
	f.planner.out.lost(f.cache, event.KindState{Status: event.Unknown, Reason: cause.Error(), Denied: kube.Denied(cause)})
	f.reported(cause)
}

// reported counts only a projection's own kinds towards readiness: a mistaken rollup must not stall a rollout.
func (f *follower) reported(problem error) {
	if len(f.sources) > 0 {
		f.planner.health.Set(partOf(f.GroupKind), problem)
	}
	f.wantsChanged()
}

func (f *follower) wantsChanged() {
	if slices.ContainsFunc(f.sources, func(source *fold.Source) bool { return source.Wants != nil }) {
		f.planner.replan.Send()
	}
}

func (f *follower) changed(key event.Key, object *unstructured.Unstructured, deleted bool) {
	if !f.nameable(key) {
		return
	}
	if deleted {
		f.planner.out.deleted(f.cache, key, object.GetResourceVersion())
		f.wantsChanged()
		return
	}
	managers, before := managersOf(object), f.cache.objects[key]
	after := f.keep(object)
	if f.planner.out.changed(f.cache, after, func() string { return actorOf(managers, before, after) }) {
		f.wantsChanged()
	}
}
