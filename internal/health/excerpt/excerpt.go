// Package excerpt picks the few lines of a container's log that tell why it failed. It does no I/O.
package excerpt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/event/mask"
)

// Tail is how many of a log's last lines are read.
const Tail = 100

// Memory is how long an excerpt that was kept stands for a failure that comes again. A crash loop restarts sooner.
const Memory = 10 * time.Minute

const (
	maxLines     = 4
	maxLineBytes = 400
	// maxReadBytes is how much of one line is looked at. A JSON line can hold a whole stack trace.
	maxReadBytes = 64 << 10
	// nearby is how many lines before the worst one a lesser complaint may lie, and still be part of that failure.
	nearby = 20
)

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

// Of returns the telling lines in their order: the panic, the causes of a trace and the last errors. It cuts
// stack frames, timestamps and repeats, and masks credentials. A log in which all is well has none.
func Of(log string) []string { return pick(read(log)) }

// Errors is Of for a program that has not failed, so that only its errors tell.
func Errors(log string) []string {
	return pick(slices.DeleteFunc(read(log), func(l line) bool { return l.weight < complaint }))
}

func pick(lines []line) []string {
	lines = withoutRepeats(lines)
	if len(lines) == 0 {
		return nil
	}
	picked := slices.Clone(lines)
	slices.SortStableFunc(picked, func(a, b line) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(b.number, a.number))
	})
	worst := picked[0]
	picked = slices.DeleteFunc(picked, func(l line) bool {
		isEarlierTrouble := l.weight < worst.weight && l.number < worst.number-nearby
		return l.weight < warning || l.weight == warning && worst.weight > warning || isEarlierTrouble
	})
	picked = picked[:min(len(picked), maxLines)]
	// A program with no logging library says why it exits in its last line, in any words.
	if last := lines[len(lines)-1]; last.weight == plain && worst.weight < fatal {
		picked = append(picked[:min(len(picked), maxLines-1)], last)
	}
	slices.SortFunc(picked, func(a, b line) int { return cmp.Compare(a.number, b.number) })
	var texts []string
	for _, l := range picked {
		text := event.Cut(l.text, maxLineBytes)
		if l.repeats > 0 {
			text += fmt.Sprintf(" (%d times)", l.repeats+1)
		}
		texts = append(texts, text)
	}
	return texts
}

// IsAbsent reports whether a log is empty, or is the kubelet's way to say that it has none.
func IsAbsent(log string) bool { return log == "" || absent.MatchString(log) }

// line is one that is no stack frame.
type line struct {
	text   string
	weight weight
	// number counts only such lines.
	number, repeats int
}

func read(log string) []line {
	// Masking comes first: a private key spans lines, and half a URL no longer looks like one.
	raw := strings.Split(strings.TrimSpace(mask.Text(colour.ReplaceAllString(log, ""))), "\n")
	var lines []line
	explaining, inTraceback := 0, false
	for _, text := range raw[max(len(raw)-Tail, 0):] {
		text = strings.TrimRight(event.CleanText(text[:min(len(text), maxReadBytes)]), " \t\r")
		isIndented := strings.HasPrefix(text, " ") || strings.HasPrefix(text, "\t")
		endsTraceback := inTraceback && !isIndented && text != ""
		inTraceback = strings.HasSuffix(text, "Traceback (most recent call last):") || inTraceback && !endsTraceback
		if inTraceback || isNoise(text) || isIndented && explaining == 0 && !cause.MatchString(text) {
			continue
		}
		l := weigh(strings.TrimSpace(text))
		switch {
		case endsTraceback:
			l.weight = fatal // Python's exception may have any name
		case explaining > 0 && (l.weight == plain || l.weight == complaint):
			l.weight = lines[len(lines)-1].weight
		}
		explaining = max(explaining-1, 0)
		if l.weight >= failure {
			explaining = max(explaining, linesAfter(text))
		}
		l.number = len(lines)
		lines = append(lines, l)
	}
	return lines
}

var number = regexp.MustCompile(`[0-9a-f-]*[0-9][0-9a-f-]*`)

// Gist is a line without the numbers and ids in which its repeats differ.
func Gist(text string) string { return number.ReplaceAllString(text, "0") }

// withoutRepeats keeps the last of each line.
func withoutRepeats(lines []line) []line {
	var kept []line
	places := map[string]int{}
	for _, l := range slices.Backward(lines) {
		gist := Gist(l.text)
		if place, seen := places[gist]; seen {
			kept[place].repeats++
			continue
		}
		places[gist] = len(kept)
		kept = append(kept, l)
	}
	slices.Reverse(kept)
	return kept
}
