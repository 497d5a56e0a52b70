package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/render"
)

// diagnose says what state an object was in, what lay at the bottom of it, and what changed before and since.
func (r *reading) diagnose(p *page, d *audit.Diagnosis, at time.Time) {
	is, has, when := " is ", " has ", ""
	if !at.IsZero() {
		is, has, when = " was ", " had ", " at "+audit.FormatTime(at)
	}
	if !d.Exists {
		p.heading(r.title(d.Object) + has + "no state" + when)
		p.line(1, "", r.whyNoState(d.Object))
		return
	}
	heading := r.title(d.Object) + is + string(d.State) + when
	if s := d.Stretch; s != nil && s.To != nil {
		heading += fmt.Sprintf(", from %s to %s (%s)", audit.FormatTime(s.From), audit.FormatTime(*s.To), audit.Seconds(s.To.Sub(s.From)))
	} else if s != nil {
		heading += fmt.Sprintf(", since %s (%s)", audit.FormatTime(s.From), audit.Age(s.From, time.Now()))
	}
	if d.Inherited {
		heading += " or longer"
	}
	if d.Available != nil && !*d.Available {
		heading += ", with nothing serving"
	}
	p.heading(heading)
	switch {
	case d.Root != nil && len(d.Chain) == 1:
		p.line(0, render.Red, d.Summary()+"   ← root")
	case d.Root != nil:
		p.line(0, "", d.Chain[0].Own().Summary())
	case d.Summary() != "":
		p.line(0, "", d.Summary())
	}
	p.chain(d.Chain, true)
	if len(d.OtherRoots) > 0 {
		p.heading("Other roots")
	}
	for _, root := range d.OtherRoots {
		p.line(1, render.Red, shortName(root.Object, d.Namespace)+root.AndMore()+"   "+root.Summary())
	}
	if d.Stretch == nil { // files have no history
		return
	}
	short := func(o audit.Object) string { return shortName(o, d.Namespace) }
	if d.Root != nil {
		p.heading("Changed before")
		if p.edits(1, d.Changes, short); len(d.Changes) == 0 {
			p.line(1, "", "No edit was found.")
		}
	}
	p.turn(d)
	if len(d.Later) > 0 {
		p.heading("Changed since")
		p.edits(1, d.Later, short)
	}
	if d.Incident != "" {
		p.blank()
		p.line(0, "", fmt.Sprintf("It is part of an incident: %s incidents %s", r.cmd.Root().DisplayName(), d.Incident))
	}
}

// turn says what brought a state about.
func (p *page) turn(d *audit.Diagnosis) {
	from := audit.FormatTime(d.Stretch.From)
	if d.Inherited {
		p.heading("Already " + string(d.State) + " at " + from)
		p.line(1, "", "statusfold first looked then. It knows neither when that began, nor the edits before.")
		return
	}
	p.heading("Turned " + string(d.State) + " at " + from)
	if d.Turn == nil {
		p.line(1, "", "No event did that: time had passed, or statusfold had begun to observe it.")
		return
	}
	p.line(1, "", fmt.Sprintf("%s (event %d)", d.Turn, d.Turn.Seq))
	p.fields(2, d.Turn.Fields)
}

func (r *reading) whyNoState(o audit.Object) string {
	if r.Reader == nil {
		return "Its kind has nothing to judge."
	}
	return fmt.Sprintf("It did not exist, or its kind has nothing to judge: '%s history %s' shows what is known.", r.cmd.Root().DisplayName(), o.Argument())
}

// addLinks adds to the CSV form, with a row per link of the chain. The cause is the likeliest edit.
func (w *whyCommand) addLinks(table *render.Table, d *audit.Diagnosis) {
	var changedAt, because, actor, fields string
	if d.Exists {
		changedAt = w.stamp(d.Since)
	}
	if len(d.Changes) > 0 {
		because, actor, fields = d.Changes[0].String(), orElse(d.Changes[0].Actor, ""), strings.Join(d.Changes[0].Fields, "\n")
	}
	for _, link := range atLeastOne(d.Chain) {
		table.Add(append(objectCells(d.Object), d.Projection, string(d.Health), d.Summary(), changedAt, because, actor, fields,
			strings.TrimSpace(link.Key().String()), string(link.State), link.Summary())...)
	}
}
