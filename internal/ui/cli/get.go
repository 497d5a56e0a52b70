package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/render"
)

type getCommand struct {
	*reading
	filter audit.OutputFilter
	check  bool
}

func newGet() *cobra.Command {
	var g getCommand
	cmd := &cobra.Command{
		Use:   "get [KIND[/NAME]]",
		Short: "Show status now, or as it was at a time",
		Example: `  statusfold get --unhealthy
  statusfold get dnspolicies -n shop
  statusfold get dnspolicy/web -n shop --at '2026-01-05 03:12' -o yaml`,
	}
	g.reading = newReading(cmd, g.run)
	g.takeObjects()
	timeFlag(cmd, &g.filter.At, "at", "answer for this time")
	cmd.Flags().BoolVar(&g.filter.Unhealthy, "unhealthy", false, "show only what has a bad or unknown condition")
	cmd.Flags().BoolVar(&g.check, "check", false, "exit 1 if anything shown is unhealthy")
	return cmd
}

func (g *getCommand) run(args []string) error {
	scopes, err := g.scopes(args)
	if err != nil {
		return err
	}
	g.filter.Bodies = *g.format == render.FormatJSON || *g.format == render.FormatYAML
	outputs := []audit.Output{}
	var named []audit.Target
	var absent error
	for _, scope := range scopes {
		var targets []audit.Target
		if g.filter.Scope, targets, err = g.narrow(scope); err != nil {
			return err
		}
		named = append(named, targets...)
		found, _, err := g.Outputs(g.cmd.Context(), g.filter)
		if err != nil {
			return err
		}
		if outputs = append(outputs, found...); len(found) == 0 && scope.Name != "" && !g.filter.Unhealthy {
			absent = g.absence(targets[0])
		}
	}
	if err := g.warnAbout(audit.Moment(g.filter.At), named...); err != nil {
		return err
	}
	if len(outputs) > 0 || absent == nil {
		if err := g.print(outputs, scopes); err != nil {
			return err
		}
	}
	if absent != nil {
		return absent
	}
	if unhealthy := slices.DeleteFunc(outputs, func(o audit.Output) bool { return !o.Health.Unhealthy() }); g.check && len(unhealthy) > 0 {
		return finding("%s unhealthy", audit.Plural(len(unhealthy), "output"))
	}
	return nil
}

func (g *getCommand) absence(t audit.Target) error {
	when := "has no status now"
	if !g.filter.At.IsZero() {
		when = "had no status at " + audit.FormatTime(g.filter.At)
	}
	return fmt.Errorf("%s %s: '%s history %s' shows when it had one", t.Key(), when, g.cmd.Root().DisplayName(), t.Argument())
}

func (g *getCommand) print(outputs []audit.Output, scopes []audit.Scope) error {
	switch {
	case !g.forPeople() || len(outputs) == 0:
		nothing := "No outputs found."
		if g.filter.Unhealthy {
			nothing = "Nothing is unhealthy."
		}
		return g.write(g.records(outputs), outputs, nothing)
	case len(scopes) > 1 || len(scopes[0].Kinds) == 0:
		return g.overview(outputs).Write(g.cmd.OutOrStdout())
	case scopes[0].Name == "" || outputs[0].Object != outputs[len(outputs)-1].Object:
		return g.write(g.list(outputs), nil, "")
	}
	// One object gets its conditions in full.
	table := g.list(outputs)
	dropColumn(table, "conditions")
	var conditions []fold.Condition
	for _, o := range outputs {
		conditions = append(conditions, o.Conditions...)
	}
	if len(conditions) > 0 && outputs[0].Role != fold.RoleObject {
		dropColumn(table, "summary")
	}
	if err := g.write(table, nil, ""); err != nil || len(conditions) == 0 {
		return err
	}
	fmt.Fprintln(g.cmd.OutOrStdout())
	return conditionTable(conditions).Write(g.cmd.OutOrStdout())
}

func conditionTable(conditions []fold.Condition) *render.Table {
	table := render.NewTable("condition", "status", "reason", "message")
	for _, c := range conditions {
		table.AddColoured(render.ColourOf(c.Health), c.Type, c.Status, c.Reason, c.Message)
	}
	return table
}

// records is the CSV form.
func (g *getCommand) records(outputs []audit.Output) *render.Table {
	table := render.NewTable(append(objectHeader(), "projection", "health", "conditions", "message", "sync", "changed_at", "cause_seq")...)
	for _, o := range outputs {
		conditions, message := render.Conditions(o.Conditions)
		table.Add(append(objectCells(o.Object), o.Projection, string(o.Health), conditions, message, o.Sync, g.stamp(o.ChangedAt), seqCell(o.CauseSeq))...)
	}
	return table
}

func objectHeader() []string { return []string{"cluster", "api_group", "kind", "namespace", "name"} }

func objectCells(o audit.Object) []string {
	return []string{o.Cluster, o.APIGroup, o.Kind, o.Namespace, o.Name}
}

func seqCell(seq *int64) string {
	if seq == nil {
		return ""
	}
	return strconv.FormatInt(*seq, 10)
}

// list has a row per output of one kind.
func (g *getCommand) list(outputs []audit.Output) *render.Table {
	table := render.NewTable("cluster", "namespace", "name", "projection", "health", "sync", "changed", "conditions", "summary")
	for _, o := range outputs {
		conditions, message := render.Conditions(o.Conditions)
		table.AddColoured(outputColour(o), o.Cluster, o.Namespace, o.Name, o.Projection, healthCell(o), o.Sync, g.changed(o), conditions, cmp.Or(message, o.Summary))
	}
	if outputs[0].Namespace == "" {
		dropColumn(table, "namespace")
	}
	if !slices.ContainsFunc(outputs, func(o audit.Output) bool { return o.Projection != outputs[0].Projection }) {
		dropColumn(table, "projection")
	}
	if !g.filter.At.IsZero() {
		dropColumn(table, "sync")
	}
	return table
}

func (g *getCommand) changed(o audit.Output) string {
	if g.filter.At.IsZero() {
		return audit.Age(o.ChangedAt, time.Now()) + " ago"
	}
	return audit.FormatTime(o.ChangedAt)
}

func healthCell(o audit.Output) string { return cmp.Or(string(o.Health), "-") }

func outputColour(o audit.Output) render.Colour {
	if !o.Health.Unhealthy() && o.Sync != "synced" && o.Sync != "" {
		return render.Yellow
	}
	return render.ColourOf(o.Health)
}

// overview lists outputs under their kinds, and cuts summaries to fit a wide terminal.
func (g *getCommand) overview(outputs []audit.Output) *render.Table {
	table := render.NewTable("name", "health", "sync", "changed", "summary")
	var previous audit.Object
	for i, o := range outputs {
		if o.Cluster != previous.Cluster || o.APIGroup != previous.APIGroup || o.Kind != previous.Kind {
			heading := o.Kind
			if g.allClusters {
				heading += " on " + o.Cluster
			}
			table.AddColoured(render.Bold, heading, "", "", "", "")
		}
		name := "  " + namespacedName(o.Object)
		if o.Object == previous || i+1 < len(outputs) && o.Object == outputs[i+1].Object {
			name += " (" + o.Projection + ")"
		}
		table.AddColoured(outputColour(o), name, healthCell(o), o.Sync, g.changed(o), o.Summary)
		previous = o.Object
	}
	if !g.filter.At.IsZero() {
		dropColumn(table, "sync")
	}
	fitLastColumn(table, overviewWidth)
	return table
}
