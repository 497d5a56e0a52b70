package aggregate

import (
	"bytes"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/edit"
	"github.com/statusfold/statusfold/internal/fold"
)

func (s *sequencer) upsert(m *event.Message, decoded fold.Decoded, at time.Time) {
	change, begun := m.Change, s.snapshots[m.GroupKind]
	if begun != nil {
		begun.mention(change.Key)
	}
	if s.isWarning(change.GroupKind) {
		s.warn(change, at)
		return
	}
	held := s.engine.ObjectIn(&s.before, change.Key)
	if held != nil && change.UID == "" && change.Error != "" {
		change.UID = held.UID // a stub that cannot say must not pass for a replacement
	}
	if held != nil && change.UID != held.UID {
		s.remove(change.Key, "", m.Controlled, at)
		held = nil
	}
	if s.engine.Holds(&change) {
		return
	}
	rec, kind := event.Record{Op: event.OpUpsert, Change: change}, s.engine.Kinds()[change.GroupKind]
	step := edit.Step{After: &change, Controlled: m.Controlled, Judged: s.form(change.GroupKind).Judged}
	switch {
	case held == nil && (begun == nil || m.Controlled):
	case held == nil:
		// What was there before statusfold looked is nobody's edit.
		created := edit.CreatedAt(change.Object)
		step.FirstSighting = kind.Since.IsZero() &&
			(!step.Judged || s.Configured.IsZero() || !created.After(s.Configured))
		step.NotBefore = later(kind.Since, created)
	case begun == nil || held.Error != "" || change.Error != "":
		step.Before = &held.Change
	default:
		var same bool
		step.Before, same = edit.Restate(held.Change, change, kind, s.form(change.GroupKind))
		if same {
			rec.Restates = held.Seq
		} else if kind.Form != s.form(change.GroupKind).Form && !bytes.Equal(step.Before.Object, held.Object) {
			// The diff is against the record before, and must not show what is only kept in another way.
			step.Before.Object = bytes.Clone(step.Before.Object)
			s.append(event.Record{Op: event.OpUpsert, Change: *step.Before, Restates: held.Seq}, at)
		}
		step.NotBefore = kind.Since
	}
	if rec.Restates == 0 {
		rec.Edit = s.edit(step, at)
	}
	s.appendDecoded(rec, decoded, at)
	if held == nil {
		s.admitWarnings(change.Key, at)
	}
}

func (s *sequencer) remove(key event.Key, resourceVersion string, controlled bool, at time.Time) {
	held := s.engine.ObjectIn(&s.before, key)
	if held == nil {
		return
	}
	step := edit.Step{Before: &held.Change, Controlled: controlled}
	if s.snapshots[key.GroupKind] != nil {
		step.NotBefore = s.engine.Kinds()[key.GroupKind].Since
	}
	change := event.Change{Key: key, Version: held.Version, UID: held.UID, ResourceVersion: resourceVersion}
	s.append(event.Record{Op: event.OpDelete, Change: change, Edit: s.edit(step, at)}, at)
	s.dropWarnings(key, at)
}

func (s *sequencer) edit(step edit.Step, at time.Time) *event.Edit {
	// An object's own times come from another clock.
	if step.NotBefore.After(at) {
		step.NotBefore = at
	}
	return edit.Of(step)
}
