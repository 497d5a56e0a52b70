package trim

import (
	"regexp"
	"strings"
)

// longestPlain is where a string stops being a setting, and becomes a blob.
const longestPlain = 512

// place is where in an object a value lies.
type place struct {
	status bool
	// sensitive is true below a field whose name suggests a credential.
	sensitive bool
}

// fields returns a copy of an object without heartbeats, and with a digest for each value that must not be stored.
func (d *digester) fields(object map[string]any, at place) map[string]any {
	kept := make(map[string]any, len(object))
	for name, value := range object {
		if value = d.field(wordOf(name), value, object, at); value != nil {
			kept[name] = value
		}
	}
	return kept
}

// field returns nil for what is dropped.
func (d *digester) field(name word, value any, siblings map[string]any, at place) any {
	switch value := value.(type) {
	case map[string]any:
		return d.object(name, value, at)
	case []any:
		if len(value) > 0 && name.isCommand() {
			return []any{d.hide(value)}
		}
		at.sensitive = at.sensitive || name.isEnvironment() || name.endsIn("headers")
		kept := make([]any, len(value))
		for i, item := range value {
			if text, isText := item.(string); isText && name == "values" && (siblings["key"] != nil || siblings["operator"] != nil) {
				kept[i] = d.text(text) // a selector's
			} else if fields, isObject := item.(map[string]any); isObject && !name.isHelmValues() {
				kept[i] = d.fields(fields, at.within(name))
			} else {
				kept[i] = d.field(name, item, nil, at)
			}
		}
		return kept
	case string:
		switch {
		case value == "":
			return value
		case IsTime(value):
			if name.isHeartbeat() || at.status && name.ticks() {
				return nil
			}
			if name != "value" {
				return value
			}
		}
		if mustHide(name, value, siblings, at) {
			return d.hide(value)
		}
		return d.text(value)
	case int64, float64:
		if name.has("heartbeattime", "lastheartbeat") {
			return nil
		}
		if name.endsIn("password", "token", "secret") || name == "value" && at.sensitive {
			return d.hide(value)
		}
	}
	return value
}

func (w word) isCommand() bool {
	return w.endsIn("args", "command", "commands") || w.is("cmd", "arguments")
}

func (w word) isEnvironment() bool {
	return w.endsIn("env", "envs", "envvars", "environment", "environmentvariables")
}

func (w word) isHelmValues() bool {
	return w.endsIn("values") || w.is("valuesobject", "valuescontent", "valuesinline", "valuesyaml")
}

func (d *digester) object(name word, object map[string]any, at place) any {
	switch {
	case len(object) == 0:
		return object
	case name == "annotations":
		return d.annotations(object)
	case name.isHelmValues():
		return d.hide(object)
	case name.is("data", "binarydata", "stringdata", "encrypteddata", "substitute", "vars", "variables") || name.isEnvironment() ||
		name.isCommand() || name.endsIn("headers") || !at.status && name.is("config", "configuration", "rawconfig", "overrides", "properties"):
		// The names stay, to show which one changed.
		kept := make(map[string]any, len(object))
		for field, value := range object {
			if !isLeaderRecord(value) {
				kept[field] = d.hide(value)
			}
		}
		return kept
	case (name.endsIn("labels", "selector") || name.is("hard", "used", "capacity", "allocatable", "limits", "requests")) && isFlat(object):
		return object // its keys are no field names
	}
	return d.fields(object, at.within(name))
}

func (p place) within(name word) place {
	p.sensitive = !name.endsIn("ref", "refs", "selector", "matchexpressions") && (p.sensitive || name.isCredential())
	return p
}

func isFlat(object map[string]any) bool {
	for _, value := range object {
		if _, isText := value.(string); !isText {
			return false
		}
	}
	return true
}

func mustHide(name word, text string, siblings map[string]any, at place) bool {
	has := func(field string) bool { return siblings[field] != nil }
	switch {
	case strings.Contains(text, "PRIVATE KEY"):
		return true
	case at.status && name.isMessage():
		return false
	case name == "value":
		// A variable, a header or a parameter, but no taint or toleration.
		return at.sensitive || has("name") || has("key") && !has("effect") && !has("operator") || isBlob(text, at)
	case name == "key":
		// Beside these it is a label's, or an entry's in a ConfigMap or a Secret.
		return !has("name") && !has("operator") && !has("effect") && !has("path") && !has("value") && !has("secretName")
	case name.describes():
		return isBlob(text, at)
	}
	return at.sensitive || name.isCredential() || name.isCommand() || name.isHelmValues() || isBlob(text, at) ||
		name.endsIn("script", "userdata") || !at.status && name.is("data", "config", "content", "body", "inline", "raw", "patch")
}

func isBlob(text string, at place) bool {
	if at.status {
		return strings.HasPrefix(text, `{"`) || len(text) > longestPlain && !strings.Contains(text, " ")
	}
	return strings.HasPrefix(text, `{"`) || len(text) > longestPlain || strings.Contains(text, "\n")
}

// embedded match a credential within other text, as their second group.
var embedded = []*regexp.Regexp{
	regexp.MustCompile(`(://[^\s:/@]*:)([^\s"]*[^\s"/:])(@)`),
	regexp.MustCompile(`(https?://)([^\s:/@"]+)(@)`),
	regexp.MustCompile(`((?:^|\s)[\w.-]+:)([^\s/]\S*)(@(?:tcp|unix)\()`),
	regexp.MustCompile(`(?i)((?:password|passwd|pwd|secret|token|api_?key|access_?key|accountkey|signature|[?&]sig|[?&]key)=)([^\s&;"']+)()`),
}

// imageDigest is an address such as oci://registry:5000/app@sha256:…, which has no password.
var imageDigest = regexp.MustCompile(`^\d+/`)

// text hides the passwords in URLs and connection strings.
func (d *digester) text(text string) string {
	if !strings.Contains(text, "=") && (!strings.Contains(text, "@") || !strings.Contains(text, "://") && !strings.Contains(text, "(")) {
		return text
	}
	for _, pattern := range embedded {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			if parts == nil || IsHidden(parts[2]) || parts[3] == "@" && imageDigest.MatchString(parts[2]) {
				return match
			}
			return parts[1] + d.hide(parts[2]) + parts[3]
		})
	}
	return text
}

func (d *digester) annotations(annotations map[string]any) any {
	kept := make(map[string]any, len(annotations))
	for name, value := range annotations {
		text, _ := value.(string)
		last := wordOf(name[strings.LastIndex(name, "/")+1:])
		switch {
		case keepsAnnotation(name):
			kept[name] = d.text(text)
		case isLeaderRecord(value), last.isHeartbeat(), last.is("lastupdated", "currentmetrics", "lastappliedconfiguration"), last.ticks() && IsTime(text):
		default:
			kept[name] = d.hide(value)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}
