package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/projection"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/render"
)

var syncStates = []string{"synced", "pending", "drifted", "contested", "failed"}

// clusterStatus is what status says of one cluster.
type clusterStatus struct {
	audit.Cluster
	// Sync counts all outputs by their state.
	Sync        map[string]int     `json:"sync"`
	Projections []projectionStatus `json:"projections"`
	Holds       []audit.Hold       `json:"holds"`
}

type projectionStatus struct {
	Name      string         `json:"name"`
	Mode      string         `json:"mode"`
	Current   bool           `json:"current"`
	Outputs   int            `json:"outputs"`
	Unhealthy int            `json:"unhealthy"`
	Sync      map[string]int `json:"sync"`
}

type statusCommand struct {
	*reading
	check bool
}

func newStatus() *cobra.Command {
	var s statusCommand
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each cluster's freshness, its unknown kinds, and its outputs by sync",
		Args:  cobra.NoArgs,
	}
	s.reading = newReading(cmd, s.run)
	cmd.Flags().BoolVar(&s.check, "check", false, "exit 1 if a cluster is stale, or has an unknown kind")
	cmd.Flags().Lookup("cluster").Usage, cmd.Flags().Lookup("cluster").DefValue = "show only this cluster", ""
	cmd.PreRun = func(*cobra.Command, []string) { s.allClusters = s.allClusters || !cmd.Flags().Changed("cluster") }
	return cmd
}

func (s *statusCommand) run([]string) error {
	statuses, err := s.gather()
	if err != nil {
		return err
	}
	if err := s.warnAbout(audit.Moment(time.Time{})); err != nil {
		return err
	}
	if s.forPeople() && len(statuses) > 0 {
		err = s.describe(statuses)
	} else {
		err = s.write(s.records(statuses), statuses, "No cluster yet: no watcher has been heard.")
	}
	if err != nil || !s.check {
		return err
	}
	if len(statuses) == 0 {
		return finding("there is no cluster")
	}
	var behind []string
	for _, c := range statuses {
		if c.Stale || len(c.UnknownKinds) > 0 {
			behind = append(behind, c.Name)
		}
	}
	if len(behind) > 0 {
		return finding("not current: %s", strings.Join(behind, ", "))
	}
	return nil
}

func noOutputs() map[string]int {
	counts := map[string]int{}
	for _, state := range syncStates {
		counts[state] = 0
	}
	return counts
}

func (s *statusCommand) gather() ([]clusterStatus, error) {
	ctx := s.cmd.Context()
	clusters, err := s.Clusters(ctx, s.cluster)
	if err != nil {
		return nil, err
	}
	statuses := []clusterStatus{}
	for _, cluster := range clusters {
		status := clusterStatus{Cluster: cluster, Sync: noOutputs(), Projections: []projectionStatus{}}
		if status.Holds, err = s.Holds(ctx, cluster.Name); err != nil {
			return nil, err
		}
		counts, err := s.Counts(ctx, audit.OutputFilter{Scope: audit.Scope{Cluster: cluster.Name}})
		if err != nil {
			return nil, err
		}
		byProjection := map[string][]audit.Count{}
		for _, name := range slices.Concat(cluster.Settings.Projections, cluster.Current) {
			byProjection[name] = nil
		}
		for _, count := range counts {
			byProjection[count.Projection] = append(byProjection[count.Projection], count)
			status.Sync[count.Sync] += count.Outputs
		}
		for _, name := range slices.Sorted(maps.Keys(byProjection)) {
			status.Projections = append(status.Projections, sumUp(cluster, name, byProjection[name]))
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func sumUp(cluster audit.Cluster, name string, counts []audit.Count) projectionStatus {
	p := projectionStatus{Name: name, Mode: "shadow", Current: slices.Contains(cluster.Current, name), Sync: noOutputs()}
	if slices.Contains(cluster.Written, name) {
		p.Mode = "write"
	} else if !projection.Named(name).Writes() {
		p.Mode = "observe"
	}
	for _, count := range counts {
		p.Outputs += count.Outputs
		p.Sync[count.Sync] += count.Outputs
		if count.Health.Unhealthy() {
			p.Unhealthy += count.Outputs
		}
	}
	return p
}

func syncCells(counts map[string]int) []string {
	var cells []string
	for _, state := range syncStates {
		cells = append(cells, strconv.Itoa(counts[state]))
	}
	return cells
}

// records is the CSV form, with a row per cluster.
func (s *statusCommand) records(statuses []clusterStatus) *render.Table {
	table := render.NewTable(append([]string{"cluster", "watermark", "stale", "writer_seen_at", "unknown_kinds"}, syncStates...)...)
	optional := func(t *time.Time) string {
		if t == nil {
			return ""
		}
		return s.stamp(*t)
	}
	for _, c := range statuses {
		var unknown []string
		for _, kind := range c.UnknownKinds {
			unknown = append(unknown, kind.String()+": "+kind.Reason)
		}
		table.Add(append([]string{c.Name, optional(c.Watermark), strconv.FormatBool(c.Stale), optional(c.WriterSeenAt), strings.Join(unknown, "\n")},
			syncCells(c.Sync)...)...)
	}
	return table
}

func (s *statusCommand) describe(statuses []clusterStatus) error {
	out := s.cmd.OutOrStdout()
	for i, c := range statuses {
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := c.facts().Write(out); err != nil {
			return err
		}
		table := render.NewTable(append([]string{"projection", "mode", "state", "outputs", "unhealthy"}, syncStates...)...)
		for _, p := range c.Projections {
			state, colour := "current", render.Colour("")
			if !p.Current {
				state, colour = "waiting", render.Yellow
			} else if c.Stale {
				state, colour = "stale", render.Yellow
			}
			table.AddColoured(colour, append([]string{p.Name, p.Mode, state, strconv.Itoa(p.Outputs), strconv.Itoa(p.Unhealthy)}, syncCells(p.Sync)...)...)
		}
		fmt.Fprintln(out)
		if err := table.Write(out); err != nil {
			return err
		}
	}
	return nil
}

func (c *clusterStatus) facts() *render.Table {
	table := render.NewTable()
	table.AddColoured(render.Bold, "Cluster", c.Name)
	seen := func(label, verb string, at *time.Time, stale bool) {
		switch {
		case at == nil:
			table.AddColoured(render.Red, label, "never "+verb)
		case stale:
			table.AddColoured(render.Red, label, fmt.Sprintf("stale: last %s %s ago, at %s", verb, audit.Age(*at, c.Now), audit.FormatTime(*at)))
		default:
			table.Add(label, fmt.Sprintf("fresh: %s %s ago", verb, audit.Age(*at, c.Now)))
		}
	}
	seen("Watcher", "heard", c.Watermark, c.Stale)
	seen("Writer", "reported", c.WriterSeenAt, c.WriterStale)
	if c.StartedAt != nil {
		log := audit.Plural(int(c.Seq), "record") + " since " + audit.FormatTime(*c.StartedAt)
		if c.RetainedFrom != nil {
			log += ", kept from " + audit.FormatTime(*c.RetainedFrom)
		}
		table.Add("Log", log)
	}
	for _, kind := range c.UnknownKinds {
		table.AddColoured(render.Yellow, "Unknown", kind.String()+": "+kind.Reason)
	}
	for _, hold := range c.Holds {
		table.AddColoured(render.Yellow, "Held", hold.Projection+": "+hold.Reason)
	}
	return table
}
