package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/platform/service"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/render"
)

// watchEvery is how often --watch asks. Polling needs no right beyond SELECT, and works through a pooler and on a replica.
const watchEvery = 250 * time.Millisecond

type transitionsCommand struct {
	*reading
	filter audit.TransitionFilter
	limit  uint16
	watch  bool

	// A watch prints its header once, and never narrows a column.
	begun  bool
	widths columnWidths
}

func newTransitions() *cobra.Command {
	var t transitionsCommand
	cmd := &cobra.Command{
		Use:   "transitions [KIND[/NAME]]",
		Short: "Show changes of a condition's status, past or live",
		Example: `  statusfold transitions --since 12h --unhealthy
  statusfold transitions managedresources -n garden --type ResourcesHealthy
  statusfold transitions --watch --newly-unhealthy -o json`,
	}
	t.reading = newReading(cmd, t.run)
	t.takeObjects()
	windowFlags(cmd, &t.filter.Window)
	flags := cmd.Flags()
	flags.BoolVarP(&t.watch, "watch", "w", false, "print new ones as they come, after any that --since or --limit asks for")
	flags.BoolVar(&t.filter.Unhealthy, "unhealthy", false, "show only those to bad or unknown")
	flags.BoolVar(&t.filter.NewlyUnhealthy, "newly-unhealthy", false, "show only those to bad from good or absent")
	flags.StringVar(&t.filter.Type, "type", "", "show only this type of condition")
	flags.Uint16Var(&t.limit, "limit", 0, "show at most this many of the newest")
	return cmd
}

func (t *transitionsCommand) run(args []string) (err error) {
	var targets []audit.Target
	if t.filter.Scope, targets, err = t.scope(args); err != nil {
		return err
	}
	t.filter.Limit = int(t.limit)
	if t.watch {
		return t.follow(targets)
	}
	transitions, err := t.Transitions(t.cmd.Context(), t.filter)
	if err != nil {
		return err
	}
	if err := t.warnAbout(t.filter.Window, targets...); err != nil {
		return err
	}
	return t.write(t.table(transitions), transitions, "No transitions found.")
}

func (t *transitionsCommand) follow(targets []audit.Target) (err error) {
	ctx := t.cmd.Context()
	if !t.filter.Until.IsZero() {
		return errors.New("--watch has no end, so it takes no --until")
	}
	var cursor audit.Cursor
	window := t.filter.Window
	if window.Since.IsZero() && t.limit == 0 {
		if cursor, err = t.Cursor(ctx, t.cluster); err != nil {
			return err
		}
		window = audit.Moment(time.Time{})
	}
	if err := t.warnAbout(window, targets...); err != nil {
		return err
	}
	t.note("Watching for transitions. Ctrl-C stops.")
	var failing bool
	stale := map[string]bool{}
	for first := true; first || service.Sleep(ctx, watchEvery, nil); first = false {
		var transitions []event.Transition
		if transitions, cursor, err = t.TransitionsAfter(ctx, t.filter, cursor); err == nil {
			t.filter.Limit = 0
			if err := t.printMore(transitions); err != nil {
				return err
			}
			err = t.warnIfNewlyStale(stale, first)
		}
		if err != nil && !failing && ctx.Err() == nil {
			warn(t.cmd, "cannot read the database, and will catch up once it answers: "+err.Error())
		}
		failing = err != nil
	}
	return nil
}

// warnIfNewlyStale keeps silence from passing for calm.
func (t *transitionsCommand) warnIfNewlyStale(stale map[string]bool, alreadyWarned bool) error {
	clusters, err := t.Clusters(t.cmd.Context(), t.cluster)
	for _, c := range clusters {
		if c.Stale && !stale[c.Name] && !alreadyWarned {
			warn(t.cmd, fmt.Sprintf("cluster %s has gone stale: nothing has been folded for %s", c.Name, audit.StaleAfter))
		}
		stale[c.Name] = c.Stale
	}
	return err
}

// printMore continues a stream: of rows, of JSON objects or of YAML documents.
func (t *transitionsCommand) printMore(transitions []event.Transition) error {
	if len(transitions) == 0 {
		return nil
	}
	out, table, begun := t.cmd.OutOrStdout(), t.table(transitions), t.begun
	t.begun = true
	switch *t.format {
	case render.FormatCSV:
		if begun {
			table.Header = nil
		}
		return table.WriteCSV(out)
	case render.FormatTable:
		if !t.allClusters {
			dropColumn(table, "cluster")
		}
		var p page
		if t.widths.fit(table); !begun {
			p.line(0, render.Bold, strings.ToUpper(t.widths.join(table.Header)))
		}
		for _, row := range table.Rows {
			p.line(0, row.Colour, t.widths.join(row.Cells))
		}
		return p.write(out)
	}
	for _, transition := range transitions {
		if *t.format == render.FormatYAML {
			fmt.Fprintln(out, "---")
		}
		if err := render.Write(out, *t.format, nil, transition); err != nil {
			return err
		}
	}
	return nil
}

func (t *transitionsCommand) table(transitions []event.Transition) *render.Table {
	table := render.NewTable("time", "cluster", "object", "condition", "change", "health", "message")
	if !t.forPeople() {
		table.Header = append(objectHeader(), "type", "from_status", "to_status", "reason", "message", "health", "newly_unhealthy", "at", "cause_seq")
	}
	for _, x := range transitions {
		object := audit.Object{Cluster: x.Cluster, APIGroup: x.APIGroup, Kind: x.Kind, Namespace: x.Namespace, Name: x.Name}
		if t.forPeople() {
			table.AddColoured(render.ColourOf(fold.Health(x.Health)), t.stamp(x.At), x.Cluster, object.Key().String(), x.Type,
				orElse(x.FromStatus, "absent")+" → "+orElse(x.ToStatus, "absent"), x.Health, cmp.Or(x.Message, x.Reason))
			continue
		}
		table.Add(append(objectCells(object), x.Type, orElse(x.FromStatus, ""), orElse(x.ToStatus, ""), x.Reason, x.Message, x.Health,
			strconv.FormatBool(x.NewlyUnhealthy), t.stamp(x.At), seqCell(x.CauseSeq))...)
	}
	return table
}
