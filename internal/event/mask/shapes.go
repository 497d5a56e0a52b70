package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// shape is a credential that no provider's prefix and no "name=" gives away.
type shape struct {
	// hints spare most texts the pattern: a match has one of them in it.
	hints []string
	// pattern has the credential as its first group.
	pattern func() *regexp.Regexp
	// unless matches a group that is no credential after all.
	unless *regexp.Regexp
}

// lazy compiles a pattern when it is first needed. All of them together would slow each program's start.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	plainWord = regexp.MustCompile(`^(?:[A-Za-z][a-z]*(?:[-_/][a-z]+)*[.:]?|-[a-z-]+|\(hidden\)?|[/$<(\[].*)$`)
	// pathToDigest is the middle of an address such as oci://registry:5000/app@sha256:…, which has no password.
	pathToDigest = regexp.MustCompile(`^\d+/`)

	shapes = []shape{
		{[]string{"@"}, lazy(`://[^\s:/@]*:([^\s"]*[^\s"/:])@`), pathToDigest},
		{[]string{"@"}, lazy(`(?:https?|nats|rediss?)://([^\s:/@"]+)@`), nil},
		{[]string{"@"}, lazy(`(?:^|[\s"'=])[\w.-]+:([^\s/@:"]+)@[\w.-]+:\d{2,5}\b`), nil},
		{[]string{"@tcp(", "@unix("}, lazy(`[\w.-]+:([^\s/]\S*)@(?:tcp|unix)\(`), nil},
		{[]string{"jdbc:oracle"}, lazy(`jdbc:oracle:\w+:\w+/([^\s@]+)@`), nil},
		// A log or a termination message may have lost either end of a key.
		{[]string{"PRIVATE KEY"}, lazy(
			`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\z)|(?:[\w+/=]+(?:\s|` +
				`\\+n)+)+-----END [A-Z ]*PRIVATE KEY-----)`), nil},
		{[]string{"earer ", "Basic "}, lazy(`\b(?:[Bb]earer|Basic) +([\w.~+/-]{8,}=*)`), plainWord},
		{[]string{"hook"}, lazy(
			`https?://(?:hooks?\.[^\s/"]+|[^\s/"]+\.webhook\.office\.com|[^\s"]+?/` +
				`(?:web)?hooks?)/([\w/@.-]*[\w-]{20,}[\w/-]*)`), plainWord},
		{[]string{"hc-ping.com/"}, lazy(`hc-ping\.com/([\w-]{20,})`), nil},
		// A password's hash, as in an htpasswd file.
		{[]string{"$"}, lazy(`\$(?:apr1|2[abxy]|[156y]|argon2id?)\$([\w./$=,+]{20,})`), nil},
		{[]string{"/bot"}, lazy(`/bot(\d+:[\w-]{30,})`), nil},
		{[]string{"--"}, lazy(
			`(?i)--[\w.-]*(?:password|passwd|pass|passphrase|token|client-secret|creds|` +
				`(?:api|access|secret|auth|license|master|encryption)-?key)(?: +|\\*["'], ?)\\*["']?([^\s"'\\]+)`),
			regexp.MustCompile(`^(?:-[a-z-]+(?:=.*)?|is|flag|or|and|must|was|to|requires?|\(hidden\))$`)},
		// These two flags more often take a file or a Secret's name. Words with dashes may be a passphrase, though.
		{[]string{"--key", "--secret"}, lazy(`--(?:key|secret)[ =]\\*["']?([^\s"'\\]{6,})`),
			regexp.MustCompile(`^(?:[a-z][a-z.-]*[/=][a-z\d./_=,:-]+|[a-z\d-]+-(?:credentials|creds|tls|certs?)|` +
				`[A-Z_]+|[-/.$(<].*|.*\.(?:pem|key|json|ya?ml|txt)|` +
				`argument|cannot|option|provided|require[sd]|should|string)$`)},
		{[]string{"assword for "}, lazy(`(?m)assword for (?:user )?\S+(?::| is) ([^\s"\\]{6,})$`), plainWord},
		{[]string{"mysql", "mariadb"}, lazy(
			`\b(?:mysql|mariadb)\w*(?:[ "'][^\n]*?)?[ "']-p\\*["']?([^\s"'\\,][^\s"'\\]{3,})`),
			regexp.MustCompile(`^(?:assword|rotocol|\$.*)$`)},
		{[]string{"curl "}, lazy(`curl (?:[^\n]*? )?(?:-u|--user) +\\*["']?[^\s:]*:([^\s"'\\]+)`), nil},
		{[]string{"</"},
			lazy(`(?i)<[\w:-]*(?:password|secret|token|apikey)(?: [^<>]*[^<>/])?>([^<]+)</`), nil},
		{[]string{"assword ", "ASSWORD ", "IDENTIFIED ", "identified "}, lazy(
			`(?i)\b(?:password|identified (?:with \w+ )?by) (?:is |was )?\\*["']([^"'\\\s][^"'\\]*)\\*["']`), nil},
		{[]string{"assword ", "oken ", "API key ", "api key "}, lazy(
			`(?i)(?:^|\s)(?:password|token|api key) (?:is |was )?\\*["']?([^\s"'\\,;=]{8,})(?:$|[\s"'\\,;])`),
			plainWord},
	}

	// settings have neither a colon nor an equals sign between a name and its value.
	settings = []shape{
		// A directive of Redis, nginx or Fluent Bit, or an argument of `aws configure set` or keytool.
		{credentialHints, lazy(
			`(?:^|[\s"{]|\\n)` + directive + `[ \t]+\\*["']?([^\s"'\\;,=:][^\s"'\\;,]{5,})`),
			regexp.MustCompile(plainWord.String() + `|^[a-z_]+=|^[a-z-]+/[a-z\d-]+$`)},
		// An arrow or words, as Scala and start-up scripts print settings.
		{[]string{" -> ", " set to "}, lazy(
			`(?i:password|token|api_?key) (?:->|(?:is )?set to) \\*["']?([^\s"'\\,)]+)`), noValue},
		// Erlang's pair.
		{[]string{"pass,", "password,", "secret,", "token,"}, lazy(
			`\{\w*` + credentialEnd + `, ?(?:<<)?\\*"([^"\\]+)`), nil},
		// A variable whose value comes before its name.
		{[]string{`"value`}, lazy(
			`\{\\*"value\\*": ?\\*"([^"\\]+)\\*", ?\\*"(?:name|key)\\*": ?\\*"[\w.-]*` + credentialEnd + `\\*"`), nil},
		// On a line of its own, the value may be a plain word too.
		{credentialHints, lazy(
			`(?m)^[ \t]*` + directive + `[ \t]+["']?([^\s"';]+)["']?;?\r?$`), noValue},
		// PHP's define, a setter's arguments, or an item of a Python dictionary.
		{credentialHints, lazy(
			`\(b?\\*["'][\w.-]*` + credentialEnd + `\\*["'], ?b?\\*["']([^"'\\]+)\\*["']\)`),
			regexp.MustCompile(`^(?:[A-Z_]+|user(?:name)?)$`)},
		{[]string{"</name>"}, lazy(credentialEnd + `</name>(?:\s|\\+n)*<value>([^<]+)<`), noValue},
		// These are .netrc, .pgpass and HAProxy.
		{[]string{"machine "}, lazy(`\bmachine \S+\s+(?:login \S+\s+)?password ([^\s"\\]+)`), nil},
		{[]string{"432:", ":*:"}, lazy(
			`(?m)(?:^|[\s"'])[\w.*-]+:(?:\d{1,2}432|\*):[\w*-]+:[\w.*-]+:([^\s"']+)`), nil},
		{[]string{"stats auth "}, lazy(`stats auth [^\s:]+:([^\s"\\]+)`), nil},
	}

	credentialHints = []string{"pass", "Pass", "PASS", "oken", "OKEN", "ecret", "ECRET", "_key", "-key", ".key",
		"apikey", "Key", "KEY", "masterauth"}
)

const (
	credentialEnd = `(?i:pass(?:word|wd|phrase)?|token|secret|(?:api|access|secret|license|auth)[_.-]?key)`
	// directive is a credential's name that is neither an English word nor the name of a Kubernetes object.
	directive = `(?:(?:\w+_|X-(?:\w+-)*|-)` + credentialEnd + `|requirepass|masterauth|-\w*(?:store|key)pass)`
)

// hint is text that a match of a shape has in it.
type hint struct {
	text  string
	shape *shape
}

// hints holds the hints of all shapes by their first two bytes, so that one pass over a text finds them all.
var hints = func() (index [1 << 10][]hint) {
	all := slices.Concat(shapes, settings, commands)
	for i := range all {
		for _, text := range all[i].hints {
			first := bucket(text + "\x00")
			last := first
			if len(text) == 1 {
				last = bucket(text + "\xff") // any byte may follow
			}
			for at := first; at <= last; at++ {
				index[at] = append(index[at], hint{text, &all[i]})
			}
		}
	}
	return index
}()

func (s *scan) findShapes() {
	var tried []*shape
	for at := range len(s.text) {
		rest := s.text[at:]
		pair := rest
		if len(rest) == 1 {
			pair = string([]byte{rest[0], 0})
		}
		for _, h := range hints[bucket(pair)] {
			if strings.HasPrefix(rest, h.text) && !slices.Contains(tried, h.shape) {
				tried = append(tried, h.shape)
				s.addShape(h.shape)
			}
		}
	}
}

func (s *scan) addShape(shape *shape) {
	for _, match := range shape.pattern().FindAllStringSubmatchIndex(s.text, -1) {
		if shape.unless == nil || !shape.unless.MatchString(s.text[match[2]:match[3]]) {
			s.add(match[2], match[3])
		}
	}
}

// shortestRandom is the length of 144 bits in base64.
const shortestRandom = 24

// findRandomText finds keys with no prefix and no name, such as AWS's secret keys. Kubernetes' own
// names, hashes and UIDs have no capitals, so none is taken for one.
func (s *scan) findRandomText() {
	for start := 0; start+shortestRandom <= len(s.text); start++ {
		end := start
		for end < len(s.text) && isBase64(s.text[end]) {
			end++
		}
		if end-start >= shortestRandom && isRandom(s.text[start:end]) {
			s.add(start, end)
		}
		start = end
	}
}

func isBase64(c byte) bool { return isLetter(c) || isDigit(c) || c == '+' || c == '/' }

// isRandom tells random base64 from a path or a name in camel case, most of whose letters are in words.
func isRandom(text string) bool {
	var upper, lower, digits, inWords, run int
	for i := range len(text) {
		switch c := text[i]; {
		case isLower(c):
			lower++
			run++
			if run == 3 {
				inWords += run
			} else if run > 3 {
				inWords++
			}
			continue
		case isUpper(c):
			upper++
		case isDigit(c):
			digits++
		}
		run = 0
	}
	return digits > 0 && 5*upper >= len(text) && 5*lower >= len(text) && 3*inWords < len(text)
}
