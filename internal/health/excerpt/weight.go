package excerpt

import (
	"regexp"
	"strings"
)

// weight is how much a line says about a failure.
type weight int

const (
	routine weight = iota
	// plain has no level, and no word that says how things stand. Or it tells of a wait.
	plain
	warning
	// complaint has no level that says so, but the words of an error.
	complaint
	failure
	fatal
)

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var absent = anyOf(`^unable to retrieve container logs for `, `^failed to try resolving symlinks`)

var noise = anyOf(
	`^\s*at [\w<./]`, `^\s*\.\.\. \d+ (more|common frames)`, `^\s*--- End of `, // frames of Java, .NET and Node.js
	`^goroutine \d+ `, `^created by `, `^[\w./*()\[\]-]+\(.*\)$`, `^\[signal SIG`, `^exit status \d+$`, // Go
	`^(The above exception was|During handling of the above)`,                       // Python
	`^(node:|file://|/)\S+:\d+$`, `^Node\.js v`, `^Require stack:`, `^- /`, `^npm `, // Node.js
	absent.String(),
	`^\W*$`, `^(Description|Action):$`, `^Usage( of \S+)?:$`,
)

func isNoise(text string) bool { return noise.MatchString(text) }

var (
	// cause is a link in a chain of exceptions: Java's, .NET's or Node.js's.
	cause = regexp.MustCompile(`^\s*(Caused by: |---> |\[cause\]: )`)
	crash = anyOf(
		`^(panic|fatal error): `, `^Exception in thread `, `^Unhandled exception`, `^thread '.*panicked at `,
		`APPLICATION FAILED TO START`,
		`^([\w$]+\.)*\w*(Error|Exception)( \[\w+\]| \(\w+\))?(: |$)`, `Segmentation fault`, `^exec \S+: `,
	)
	timestamp = regexp.MustCompile(`^\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[.,\d]*(Z|[+-]\d\d:?\d\d|` +
		` [A-Z]{3,4} \[\d+\])?\]?\s+`)
	// level finds the first of: a word in capitals, one in brackets, .NET's prefix, and klog's letter.
	level = anyOf(
		`\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL|PANIC)\b`,
		`\[(?i:(debug|info|notice|note|system|warn|warning|error|crit|alert|emerg))\]`,
		`^(dbug|info|warn|fail|crit): `, `^([IWEF])\d{4} \d\d:`,
	)
	trouble = regexp.MustCompile(`(?i)\b(error|exception|fatal|fail(ed|ure|s)?|cannot|can't|could not|couldn't|` +
		`unable to|refused|denied|` +
		`forbidden|unauthorized|not found|no such|missing|invalid|unknown|unrecognized|unbound|` +
		`not (set|defined)|required|must be|timed? ?out|` +
		`unreachable|too many|out of memory|no space|read-only|bad address|already in use|corrupt\w*|killed)\b`)
	noTrouble = regexp.MustCompile(`(?i)\b(no|0|without) (error|failure|failed)|\b(error|failed|` +
		`timeout)["=:]+ ?(\d|null|nil|false|"")`)
	calm = regexp.MustCompile(`(?i)\b(listening|start(ing|ed)?|ready|running|serving|shut(ting)? ?down|` +
		`stopping|connected|complete)\b|HTTP/\d`)
	// waits is how a program that is stuck says so, at any level.
	waits        = regexp.MustCompile(`(?i)\bwaiting (for|on|until|to)\b`)
	waitsForWork = regexp.MustCompile(`(?i)waiting for (\w+ )?(connection|request|message|client|event|work|task)`)
	badStatus    = regexp.MustCompile(`HTTP/[\d.]+" [45]\d\d\b`)
)

var levels = map[string]weight{
	"w": warning, "warn": warning, "warning": warning,
	"e": failure, "err": failure, "error": failure, "severe": failure, "fail": failure,
	"f": fatal, "fatal": fatal, "crit": fatal, "critical": fatal, "alert": fatal, "emerg": fatal, "panic": fatal,
	"dpanic": fatal,
	// These are pino's and bunyan's.
	"40": warning, "50": failure, "60": fatal,
}

// weigh reads one line, in any format.
func weigh(text string) line {
	named, isStructured := "", false
	if fields := fieldsOf(text); fields != nil {
		named, text, isStructured = fields.level(), fields.sentence(), true
	}
	text = timestamp.ReplaceAllString(text, "")
	if match := level.FindStringSubmatch(text); match != nil && !isStructured {
		named = strings.Join(match[1:], "")
	}
	l := line{text: strings.TrimSuffix(text, " {"), weight: levels[strings.ToLower(named)]}
	isTrouble := trouble.MatchString(noTrouble.ReplaceAllString(text, ""))
	switch {
	case cause.MatchString(text), crash.MatchString(text):
		l.weight = fatal
	case l.weight == warning && isTrouble:
		l.weight = complaint
	case l.weight > routine:
	case badStatus.MatchString(text):
		l.weight = warning
	case isTrouble && named == "":
		l.weight = complaint
	case isTrouble:
		l.weight = warning
	case named == "" && !calm.MatchString(text), waits.MatchString(text) && !waitsForWork.MatchString(text):
		l.weight = plain
	}
	return l
}

// headings are errors whose explanation is in the lines after them.
var headings = []struct {
	pattern *regexp.Regexp
	lines   int
}{
	{regexp.MustCompile(`^\*\*\* FATAL`), 3},                                       // Redis
	{anyOf(`^(fail|crit): \S+\[\d+\]$`, `APPLICATION FAILED TO START`, `\w:$`), 1}, // .NET, Spring Boot, Rust
}

func linesAfter(text string) int {
	for _, h := range headings {
		if h.pattern.MatchString(text) {
			return h.lines
		}
	}
	return 0
}
