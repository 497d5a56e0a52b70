package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/render"
)

// reading is what the commands that ask the audit views have in common.
type reading struct {
	*connection
	*audit.Reader
	format        *render.Format
	allClusters   bool
	namespace     string
	allNamespaces bool
}

// newReading gives a command the flags of a reading command, and runs answer with the database open.
func newReading(cmd *cobra.Command, answer func(args []string) error) *reading {
	r := &reading{connection: connectFlags(cmd), format: outputFlag(cmd)}
	cmd.Flags().BoolVar(&r.allClusters, "all-clusters", false, "ask about every cluster in the database")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return r.connected(func() error { return answer(args) })
	}
	return r
}

func (r *reading) connected(work func() error) error {
	open := r.openCluster
	if r.allClusters {
		open = r.open
	}
	db, err := open(r.cmd.Context())
	if err != nil {
		return err
	}
	defer db.Close()
	if r.Reader = audit.New(db.Pool); r.allClusters {
		r.cluster = ""
	}
	if r.allNamespaces {
		r.namespace = ""
	}
	return work()
}

// takeObjects adds kubectl's ways to name objects.
func (r *reading) takeObjects() {
	r.cmd.Flags().StringVarP(&r.namespace, "namespace", "n", "", "look only in this namespace")
	r.cmd.Flags().BoolVarP(&r.allNamespaces, "all-namespaces", "A", false, "look in every namespace, as it does without -n")
	r.cmd.ValidArgsFunction = r.completeObjects
	cobra.CheckErr(r.cmd.RegisterFlagCompletionFunc("namespace", r.completeNamespaces))
}

// scopes reads arguments as kubectl does: none, KIND[,KIND] [NAME...], or KIND/NAME... It also takes KIND/NAMESPACE/NAME.
func (r *reading) scopes(args []string) ([]audit.Scope, error) {
	if len(args) == 0 || len(args) == 1 && strings.EqualFold(args[0], "all") {
		return []audit.Scope{{Cluster: r.cluster, Namespace: r.namespace}}, nil
	}
	kinds, err := r.Kinds(r.cmd.Context(), r.cluster)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(args[0], "/") {
		args = spelledOut(strings.Split(args[0], ","), args[1:])
	}
	var scopes []audit.Scope
	for _, arg := range args {
		steps := strings.Split(strings.TrimSpace(arg), "/")
		if len(steps) > 3 || slices.Contains(steps, "") {
			return nil, fmt.Errorf("%q names no object: write KIND/NAME, as in dnspolicy/web -n shop", arg)
		}
		kind, err := kinds.Resolve(steps[0])
		if err != nil {
			return nil, err
		}
		scope := audit.Scope{Cluster: r.cluster, Kinds: []event.GroupKind{kind.GroupKind}, Namespace: r.namespace}
		if len(steps) > 1 {
			scope.Name = steps[len(steps)-1]
		}
		if len(steps) == 3 {
			scope.Namespace = steps[1]
		}
		if !kind.Namespaced {
			scope.Namespace = ""
		}
		scopes = append(scopes, scope)
	}
	return scopes, nil
}

func spelledOut(kinds, names []string) []string {
	if len(names) == 0 {
		return kinds
	}
	var args []string
	for _, kind := range kinds {
		for _, name := range names {
			args = append(args, kind+"/"+name)
		}
	}
	return args
}

// narrow finds the object that a scope names, if it names one, and settles its namespace. With -A, it finds each that has the name.
func (r *reading) narrow(scope audit.Scope) (audit.Scope, []audit.Target, error) {
	if scope.Name == "" {
		return scope, nil, nil
	}
	if r.allNamespaces {
		if targets, err := r.Targets(r.cmd.Context(), scope, 0); err != nil || len(targets) > 0 {
			return scope, targets, err
		}
	}
	targets, err := r.Find(r.cmd.Context(), scope)
	if err == nil {
		scope.Namespace = targets[0].Namespace
	}
	return scope, targets, err
}

// targets finds the one object that a command needs.
func (r *reading) targets(args []string) ([]audit.Target, error) {
	scopes, err := r.scopes(args)
	if err != nil {
		return nil, err
	}
	if len(scopes) != 1 || scopes[0].Name == "" {
		return nil, fmt.Errorf("name one object, as in: %s dnspolicy/web -n shop", r.cmd.CommandPath())
	}
	_, targets, err := r.narrow(scopes[0])
	return targets, err
}

// scope is scopes for a command that takes one kind or one object at most. For an object, it also returns its targets.
func (r *reading) scope(args []string) (audit.Scope, []audit.Target, error) {
	scopes, err := r.scopes(args)
	if err != nil {
		return audit.Scope{}, nil, err
	}
	if len(scopes) > 1 {
		return audit.Scope{}, nil, errors.New("name one kind, or one object")
	}
	return r.narrow(scopes[0])
}

// warnAbout prints the caveats for a window.
func (r *reading) warnAbout(window audit.Window, targets ...audit.Target) error {
	caveats, err := r.Caveats(r.cmd.Context(), r.cluster, window, targets...)
	r.warnOf(caveats)
	return err
}

func (r *reading) warnOf(caveats []audit.Caveat) {
	for _, caveat := range caveats {
		if r.allClusters {
			caveat.Message = "cluster " + caveat.Cluster + ": " + caveat.Message
		}
		warn(r.cmd, caveat.Message)
	}
}

// note tells a person something on stderr, where it stays out of a pipe.
func (r *reading) note(text string) { fmt.Fprintln(r.cmd.ErrOrStderr(), render.Text(text)) }

func (r *reading) forPeople() bool { return *r.format == render.FormatTable }

// write prints an answer. For people, an empty table becomes a note, and the cluster is shown only if it can vary.
func (r *reading) write(table *render.Table, value any, ifEmpty string) error {
	if r.forPeople() && len(table.Rows) == 0 {
		r.note(ifEmpty)
		return nil
	}
	if r.forPeople() && !r.allClusters {
		dropColumn(table, "cluster")
	}
	return render.Write(r.cmd.OutOrStdout(), *r.format, table, value)
}

func dropColumn(table *render.Table, name string) {
	if column := slices.Index(table.Header, name); column >= 0 {
		table.Header = slices.Delete(slices.Clone(table.Header), column, column+1)
		for i, row := range table.Rows {
			table.Rows[i].Cells = slices.Delete(row.Cells, column, column+1)
		}
	}
}

// stamp spells a time for the chosen format.
func (r *reading) stamp(t time.Time) string {
	if r.forPeople() {
		return audit.FormatTime(t)
	}
	return t.Local().Format(time.RFC3339Nano)
}

// title names an object, with its cluster if that can vary.
func (r *reading) title(o audit.Object) string {
	if r.allClusters {
		return o.Key().String() + " on " + o.Cluster
	}
	return o.Key().String()
}

func namespacedName(o audit.Object) string { return strings.TrimPrefix(o.Namespace+"/"+o.Name, "/") }

// timeValue is a flag that takes a time in any of its forms.
type timeValue struct{ *time.Time }

func (v timeValue) Set(text string) (err error) {
	*v.Time, err = audit.ParseTime(text, time.Now())
	return err
}

func (timeValue) String() string { return "" }
func (timeValue) Type() string   { return "time" }

func timeFlag(cmd *cobra.Command, value *time.Time, name, usage string) {
	cmd.Flags().Var(timeValue{value}, name, usage+": RFC 3339, '2026-01-05 03:12', 03:12, or a duration ago such as 90m or 2d")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions))
}

// windowFlags adds --since and --until.
func windowFlags(cmd *cobra.Command, window *audit.Window) {
	timeFlag(cmd, &window.Since, "since", "start at this time")
	timeFlag(cmd, &window.Until, "until", "stop at this time")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !window.Until.IsZero() && window.Until.Before(window.Since) {
			return errors.New("--until is before --since")
		}
		return nil
	}
}
