package event_test

import (
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
)

func TestAnAPIVersionSplitsAndJoins(t *testing.T) {
	for apiVersion, group := range map[string]string{"v1": "", "apps/v1": "apps"} {
		kind, version := event.KindOf(apiVersion, "K")
		if kind.Group != group || version != "v1" || kind.APIVersion(version) != apiVersion {
			t.Errorf("%s gives %+v and %q", apiVersion, kind, version)
		}
	}
}

func TestAClusterNameIsOneSubjectToken(t *testing.T) {
	for name, usable := range map[string]bool{
		"local": true, "eu-1": true, "": false, "a.b": false, "*": false, ">": false, "a b": false, "Prod": false, strings.Repeat("a", 64): false,
	} {
		if err := event.CheckClusterName(name); (err == nil) != usable {
			t.Errorf("%q: the error is %v", name, err)
		}
	}
}

func TestAKindProvidesOnlyThePathsThatItKeeps(t *testing.T) {
	for _, c := range []struct {
		status event.KindStatus
		path   string
		want   bool
	}{
		{event.Served, "spec.a", true}, {event.Served, "spec.a.b", true}, {event.Served, "spec.ab", false}, {event.Served, "spec", false},
		{event.NotServed, "spec", true}, {event.Unknown, "spec.a", false}, {event.Unwatched, "spec.a", false},
	} {
		if got := (event.KindState{Status: c.status, Paths: []string{"spec.a"}}).Provides([]string{c.path}); got != c.want {
			t.Errorf("a kind that is %q provides %s: %t", c.status, c.path, got)
		}
	}
}

func TestCutKeepsWholeCharacters(t *testing.T) {
	for limit, want := range []string{"", "a", "a", "a", "a€", "a€"} {
		if got := event.Cut("a€", limit); got != want {
			t.Errorf("cut to %d bytes, it is %q, want %q", limit, got, want)
		}
	}
}
