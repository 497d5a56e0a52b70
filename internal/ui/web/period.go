package web

import (
	"time"

	"github.com/statusfold/statusfold/internal/query/audit"
)

const (
	shortestWindow = time.Second
	longestWindow  = 3650 * day
)

// period is the window that a page draws, and the moment picked in it.
type period struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Narrowed says that Since is later than was asked, to bound the work.
	Narrowed bool      `json:"narrowed"`
	At       time.Time `json:"at"`
	// Picked is false if At is simply now.
	Picked bool `json:"-"`

	now  time.Time
	here link
}

// period reads the window from the address. Its default is the last day or, for something born since, its whole life.
// A moment that lies outside takes the window with it, so that a pasted link always shows it.
func (r *request) period(here link, at time.Time, born *time.Time) (period, error) {
	window, err := r.window()
	if err != nil {
		return period{}, err
	}
	p := period{Since: window.Since, Until: window.Until, At: at, Picked: !at.IsZero(), now: r.now, here: here}
	if p.Until.IsZero() {
		p.Until = r.now
	}
	if p.Since.IsZero() {
		if p.Since = p.Until.Add(-day); born != nil && born.After(p.Since) && born.Before(p.Until) {
			p.Since = p.Until.Add(-max(p.Until.Sub(*born)*21/20, time.Minute))
		}
	}
	if !p.Since.Before(p.Until) {
		return p, badInput("since is in the future")
	}
	p.Since = p.Until.Add(-bounded(p.length()))
	if !p.Picked {
		p.At = r.now
	} else if !p.holds(at) && !at.After(r.now) {
		p.Since, p.Until = p.around(at, p.length())
	}
	return p, nil
}

func bounded(length time.Duration) time.Duration {
	return min(max(length, shortestWindow), longestWindow)
}

func (p *period) length() time.Duration { return p.Until.Sub(p.Since) }

func (p *period) holds(t time.Time) bool { return !t.Before(p.Since) && !t.After(p.Until) }

func (p *period) window() audit.Window { return audit.Window{Since: p.Since, Until: p.Until} }

// around centres a window on a time, as far as the present allows.
func (p *period) around(centre time.Time, length time.Duration) (since, until time.Time) {
	if until = centre.Add(length / 2).Truncate(time.Millisecond); until.After(p.now) {
		until = p.now
	}
	return until.Add(-length), until
}

// moveTo links to another window. It lets go of a moment that this would not hold.
func (p *period) moveTo(centre time.Time, length time.Duration) link {
	moved := *p
	moved.Since, moved.Until = p.around(centre, bounded(length))
	l := p.here.With("since", moved.Since, "until", moved.Until)
	if moved.Until.Equal(p.now) {
		l = l.With("since", moved.length().Round(time.Second), "until", "")
	}
	if !moved.holds(p.At) {
		l = l.With("at", "")
	}
	return l
}

func (p *period) middle() time.Time { return p.Since.Add(p.length() / 2) }

func (p *period) focus() time.Time {
	if p.holds(p.At) {
		return p.At
	}
	return p.middle()
}

// Earlier, Later, ZoomIn and ZoomOut link to other windows.
func (p *period) Earlier() link { return p.moveTo(p.middle().Add(-p.length()*3/4), p.length()) }
func (p *period) Later() link   { return p.moveTo(p.middle().Add(p.length()*3/4), p.length()) }
func (p *period) ZoomIn() link  { return p.moveTo(p.focus(), p.length()/3) }
func (p *period) ZoomOut() link { return p.moveTo(p.focus(), p.length()*3) }

// HasLater is false for a window that reaches the present.
func (p *period) HasLater() bool { return p.Until.Before(p.now) }

// Permalink has no time that depends on when it is opened.
func (p *period) Permalink() link {
	return p.here.With("at", p.At, "since", p.Since, "until", p.Until)
}

// Describe spells the window.
func (p *period) Describe() string {
	layout := "2 Jan 15:04"
	if p.length() < 10*time.Minute {
		layout = "2 Jan 15:04:05"
	} else if p.Since.Year() != p.now.Year() {
		layout = "2 Jan 2006 15:04"
	}
	return p.Since.Local().Format(layout) + " to " + p.Until.Local().Format(layout+" MST")
}

type preset struct {
	Label   string
	Link    link
	Current bool
}

// Presets are the usual lengths.
func (p *period) Presets() []preset {
	var presets []preset
	for _, label := range []string{"1h", "6h", "24h", "7d", "30d"} {
		length, _ := audit.ParseDuration(label) // these all parse
		presets = append(presets, preset{label, p.moveTo(p.focus(), length), length == p.length()})
	}
	return presets
}

func (p *period) newTimeline() *timeline {
	t := &timeline{Since: p.Since, Until: p.Until, here: p.here}
	if p.holds(p.At) {
		t.Cursor = &tick{X: t.x(p.At), Label: "now"}
		if p.Picked {
			t.Cursor.Label = p.At.Local().Format(time.TimeOnly)
		}
	}
	return t
}
