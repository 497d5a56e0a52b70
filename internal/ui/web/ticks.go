package web

import (
	"slices"
	"time"
)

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
