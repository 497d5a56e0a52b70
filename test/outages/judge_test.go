package outages_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// repairMark is the moment in a recording at which everything is still broken, and the repairs begin.
const repairMark = "repair"

var watcherFlags = []string{"--observe=all", "--logs"}

// knownMisses has, by an outage's name, the checks that fail today.
func knownMisses(t *testing.T, file string) map[string]string {
	known := map[string]string{}
	for line := range strings.Lines(string(ensure.Value(os.ReadFile(file))(t))) {
		name, checks, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if name != "" && !strings.HasPrefix(name, "#") {
			known[name] = checks
		}
	}
	return known
}

// result is how good the answers about one outage were.
type result struct {
	name string
	// faults has what is wrong, by the name of the check: edit, fact, incident, recovery, root or state.
	faults map[string]string
	// answer is the one at fault, as a terminal shows it.
	answer string
}

func (r result) failedChecks() string { return strings.Join(slices.Sorted(maps.Keys(r.faults)), " ") }

func (r result) String() string {
	text := r.name + "\n"
	for _, check := range slices.Sorted(maps.Keys(r.faults)) {
		text += fmt.Sprintf("  %s: %s\n", check, r.faults[check])
	}
	return text + r.answer
}

// judge asks a database about the outages. It does so after the repairs, so most of the Pods at fault are gone.
type judge struct {
	t           *testing.T
	outages     []outage
	postgresURL string
	repaired    time.Time
	// incidentsHaveEnded is set if the database goes on for longer than --incident-quiet after the repairs.
	incidentsHaveEnded bool

	incidents []incident
}

type incident struct {
	Root      string
	EndedAt   *time.Time
	EndReason string
	// Namespaces are those of the objects that it degraded.
	Namespaces []string
}

// judgeAll prints the score. Its last result is about incidents that belong to no outage.
func (j *judge) judgeAll() []result {
	j.readIncidents()
	var results []result
	right := 0
	for _, o := range j.outages {
		r := result{name: o.name, faults: map[string]string{}}
		j.checkAnswers(o, &r)
		j.checkIncident(o, &r)
		if len(r.faults) == 0 {
			right++
		}
		results = append(results, r)
	}
	j.t.Logf("score: %d of %d outages are answered wholly right", right, len(j.outages))

	strays := result{name: "other-incidents", faults: map[string]string{}}
	for _, i := range j.incidents {
		if len(i.Namespaces) == 0 {
			strays.faults["incident"] += fmt.Sprintf("%+v degraded nothing of any outage. ", i)
		}
	}
	return append(results, strays)
}

func (j *judge) readIncidents() {
	conn := ensure.Value(pgx.Connect(j.t.Context(), j.postgresURL))(j.t)
	defer conn.Close(j.t.Context())
	rows, _ := conn.Query(j.t.Context(), `
		SELECT root_kind || '/' || root_name, ended_at, coalesce(end_reason, ''),
			ARRAY(SELECT DISTINCT namespace FROM audit.incident_objects WHERE incident_id = i.id AND namespace <> '')
		FROM audit.incidents i WHERE merged_into IS NULL ORDER BY started_at`)
	j.incidents = ensure.Value(pgx.CollectRows(rows, pgx.RowToStructByPos[incident]))(j.t)
}

func (j *judge) checkAnswers(o outage, r *result) {
	if o.ask == "" {
		return
	}
	moments := []time.Time{j.repaired}
	if o.flaps {
		for ago := 15 * time.Second; ago <= time.Minute; ago += 15 * time.Second {
			moments = append(moments, j.repaired.Add(-ago))
		}
	}
	for _, moment := range moments {
		faults := o.faultsIn(j.ask(o, moment))
		if len(faults) > 0 && r.answer == "" {
			r.answer = j.why(o, moment, "table")
		}
		maps.Copy(r.faults, faults)
	}
}

func (j *judge) checkIncident(o outage, r *result) {
	incidents := slices.DeleteFunc(slices.Clone(j.incidents), func(i incident) bool {
		return !slices.Contains(i.Namespaces, o.name)
	})
	isIts := func(i incident) bool {
		// What flaps may have been well for the last minute.
		lasted := o.repair == nil || i.EndedAt == nil || i.EndedAt.After(j.repaired.Add(-time.Minute))
		return startsWith(i.Root, o.root) && lasted && len(i.Namespaces) == 1
	}
	switch {
	case o.root == "" && len(incidents) > 0:
		r.faults["incident"] = fmt.Sprintf("want none, got %+v", incidents)
	case o.root != "" && (len(incidents) != 1 || !isIts(incidents[0])):
		r.faults["incident"] = fmt.Sprintf("want one at %s, its own, until the repair; got %+v", o.root, incidents)
	}
	ending := cmp.Or(o.ending, "recovered")
	for _, i := range incidents {
		if j.incidentsHaveEnded && (i.EndedAt == nil || !startsWith(i.EndReason, ending)) {
			r.faults["recovery"] = fmt.Sprintf("want it to end as %s, got %+v", ending, i)
		}
	}
}

// answer is the health entry of "why -o json".
type answer struct {
	Projection, State string
	Chain             []link
	Root              *link
	Trigger           *link
	Changes           edits
	Surroundings      struct {
		Doubts  []link
		Changes edits
	}
}

type edits []struct {
	Kind, Name string
	Fields     []string
}

func (e edits) first() string {
	if len(e) == 0 {
		return noEdit
	}
	return e[0].Kind + "/" + e[0].Name + " " + strings.Join(e[0].Fields, " ")
}

type link struct {
	Kind, Name, Reason, Message string
	Log                         []string
}

func (l link) says() string {
	return strings.Join(append([]string{l.Reason, l.Message}, l.Log...), "\n")
}

func (j *judge) why(o outage, at time.Time, format string) string {
	args := []string{"why", o.ask, "-n", o.name, "-o", format, "--at", at.Format(time.RFC3339)}
	text, _ := j.run(args...)
	return text
}

// run stops the test at an error, as opposed to a finding.
func (j *judge) run(args ...string) (stdout string, status int) {
	var out, errs strings.Builder
	status = cli.Run(j.t.Context(), append(args, "--postgres-url", j.postgresURL), nil, &out, &errs)
	if status == cli.ExitError {
		j.t.Fatalf("statusfold %s: %s", strings.Join(args, " "), &errs)
	}
	return out.String(), status
}

func (j *judge) ask(o outage, at time.Time) answer {
	text := j.why(o, at, "json")
	var answers []answer
	ensure.OK(j.t, json.Unmarshal([]byte(text), &answers))
	health := slices.IndexFunc(answers, func(a answer) bool { return a.Projection == "health" })
	if health < 0 {
		j.t.Fatalf("%s in %s has no health entry: %s", o.ask, o.name, text)
	}
	return answers[health]
}

func (o outage) faultsIn(a answer) map[string]string {
	switch {
	case o.root == "" && len(a.Surroundings.Doubts) > 0:
		return map[string]string{"state": fmt.Sprintf("want nothing in doubt, got %+v", a.Surroundings.Doubts)}
	case o.root == "" && a.State == "healthy":
		return nil
	case o.root == "":
		return map[string]string{"state": "want healthy, got " + a.State}
	case a.State != "degraded" || a.Root == nil:
		faults := map[string]string{"state": "want degraded, with a root; got " + a.State}
		if a.State == "healthy" {
			o.checkEdit(a.Surroundings.Changes, faults)
		}
		return faults
	}

	faults := map[string]string{}
	root := a.Root.Kind + "/" + a.Root.Name
	if !startsWith(root, o.root) {
		faults["root"] = fmt.Sprintf("want %s, got %s", o.root, root)
	}

	var chainSays string
	for _, l := range a.Chain {
		chainSays += l.says() + "\n"
	}
	unsaid := append(absentFrom(a.Root.says(), o.facts), absentFrom(chainSays, o.chainFacts)...)
	if len(unsaid) > 0 {
		faults["fact"] = fmt.Sprintf("nothing matches %q", unsaid)
	}

	if o.trigger != "" && (a.Trigger == nil || !startsWith(a.Trigger.Kind+"/"+a.Trigger.Name, o.trigger)) {
		faults["edit"] = fmt.Sprintf("want the trigger %s, got %+v", o.trigger, a.Trigger)
	}
	o.checkEdit(a.Changes, faults)
	return faults
}

func (o outage) checkEdit(listed edits, faults map[string]string) {
	if !startsWith(listed.first(), o.edit) {
		faults["edit"] = fmt.Sprintf("want %s, got %s", o.edit, listed.first())
	}
}

func startsWith(text, pattern string) bool {
	return regexp.MustCompile("^(" + pattern + ")").MatchString(text)
}

func absentFrom(text string, patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		return regexp.MustCompile("(?i)" + pattern).MatchString(text)
	})
}
