package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/query/audit"
)

// Heights are in pixels. Across, all is in percent of the window, so that the drawing fits any screen.
const (
	headroom   = 26
	bandHeight = 32
	axisHeight = 24
	// pinBelow is the width under which trouble is drawn as a pin, whose size is fixed.
	pinBelow = 1.8
	// Calm that is narrower than hairline is not drawn.
	hairline = 0.1
)

// timeline is the drawing of a window.
type timeline struct {
	Since, Until time.Time
	Bands        []band
	// Shades are the gaps, laid over every band.
	Shades []mark
	Cursor *tick
	here   link
}

type band struct {
	Name  string
	Y     int
	Marks []mark
}

// stretch is what a band has to show for a time.
type stretch struct {
	from, to time.Time
	// class is a health, "gap" or "drift".
	class         string
	words, detail string
}

type mark struct {
	X, Width             float64
	Pin, Calm            bool
	Class, Symbol, Words string
	Title                string
	Link                 link
}

var symbols = map[string]string{string(fold.Good): "✓", string(fold.Bad): "✕", string(fold.Uncertain): "?"}

func (t *timeline) x(at time.Time) float64 {
	return min(max(100*float64(at.Sub(t.Since))/float64(t.Until.Sub(t.Since)), 0), 100)
}

// Bottom is where the bands end.
func (t *timeline) Bottom() int { return headroom + bandHeight*len(t.Bands) }

// Height includes the axis.
func (t *timeline) Height() int { return t.Bottom() + axisHeight }

func (t *timeline) addBand(name string, marks []mark) {
	t.Bands = append(t.Bands, band{Name: name, Y: t.Bottom(), Marks: marks})
}

// marks draws stretches that are in order of time. However many there are, it makes no more than fit side by side.
func (t *timeline) marks(name string, stretches []stretch) []mark {
	var wide, pins []mark
	var crowd []stretch
	pin := func() {
		if len(crowd) > 0 {
			pins, crowd = append(pins, t.pin(name, crowd)), nil
		}
	}
	for _, s := range stretches {
		switch m := t.mark(name, s); {
		case m.Width >= pinBelow, m.Calm && m.Width >= hairline:
			wide = append(wide, m)
		case !m.Calm:
			if len(crowd) > 0 && m.X-t.x(crowd[0].from) >= pinBelow {
				pin()
			}
			crowd = append(crowd, s)
		}
	}
	pin()
	return append(wide, pins...) // the later lie on top
}

func (t *timeline) mark(name string, s stretch) mark {
	m := mark{X: t.x(s.from), Width: t.x(s.to) - t.x(s.from), Class: s.class, Calm: s.class == string(fold.Good), Symbol: symbols[s.class]}
	at, when := s.from, "from "+audit.FormatTime(s.from)+" for "+length(s.to.Sub(s.from))
	if !s.from.After(t.Since) {
		at, when = t.Since.Add(min(s.to.Sub(t.Since), t.Until.Sub(t.Since))/2).Truncate(time.Microsecond), "since before this window"
	} else if !s.to.Before(t.Until) {
		when = "from " + audit.FormatTime(s.from) + " on"
	}
	m.Title = strings.TrimSpace(fmt.Sprintf("%s: %s, %s\n%s", name, cmp.Or(s.words, s.class), when, brief(s.detail)))
	m.Link = t.here.With("at", at)
	const percentPerLetter = 0.75
	if first, _, _ := strings.Cut(s.words, " "); m.Width > percentPerLetter*float64(len(s.words)+3) {
		m.Words = s.words
	} else if m.Width > percentPerLetter*float64(len(first)+3) {
		m.Words = first
	}
	return m
}

// pin stands for short stretches that lie too close to tell apart. It leads to the worst, in a window that parts them.
func (t *timeline) pin(name string, crowd []stretch) mark {
	worst := crowd[max(0, slices.IndexFunc(crowd, func(s stretch) bool { return s.class == string(fold.Bad) }))]
	from, until := crowd[0].from, crowd[len(crowd)-1].to
	m := t.mark(name, worst)
	m.Pin, m.X = true, (t.x(from)+t.x(until))/2
	if len(crowd) > 1 {
		margin := max(until.Sub(from)/4, shortestWindow)
		m.Link = m.Link.With("since", from.Add(-margin), "until", until.Add(margin))
		m.Title = fmt.Sprintf("%s: %d short stretches from %s. Select to zoom in.", name, len(crowd), audit.FormatTime(from))
		if m.Symbol != "" {
			m.Symbol = fmt.Sprint(len(crowd))
		}
		if len(m.Symbol) > 2 {
			m.Symbol = "+"
		}
	}
	return m
}

func length(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return duration.HumanDuration(d)
}

// tick is a labelled place on the axis.
type tick struct {
	X     float64
	Label string
	// Minor ticks lose their label on a narrow screen.
	Minor bool
}

// Anchor keeps a label at either end inside the drawing.
func (t tick) Anchor() string {
	switch {
	case t.X < 3:
		return "start"
	case t.X > 97:
		return "end"
	}
	return "middle"
}

const day = 24 * time.Hour

var tickSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 4 * day, 7 * day, 14 * day,
}

// Ticks are at round times on the local clock.
func (t *timeline) Ticks() []tick {
	const most = 9
	least := t.Until.Sub(t.Since) / most
	step := least.Truncate(day) + day
	if at := slices.IndexFunc(tickSteps, func(d time.Duration) bool { return d >= least }); at >= 0 {
		step = tickSteps[at]
	}
	var ticks []tick
	// Stepping by the clock's reading, not by elapsed time, stays round when the clocks change.
	_, offset := t.Since.Local().Zone()
	for wall := t.Since.UTC().Add(time.Duration(offset) * time.Second).Truncate(step); ; wall = wall.Add(step) {
		at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, time.Local)
		if at.After(t.Until) {
			return ticks
		}
		layout := "15:04"
		switch {
		case step > 30*day:
			layout = "Jan 2006"
		case wall.Equal(wall.Truncate(day)):
			layout = "2 Jan"
		case step < time.Minute:
			layout = time.TimeOnly
		}
		if !at.Before(t.Since) {
			ticks = append(ticks, tick{X: t.x(at), Label: at.Format(layout), Minor: len(ticks)%3 != 1})
		}
	}
}
