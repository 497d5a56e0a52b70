package event

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// CleanText replaces NUL and broken UTF-8, which Postgres refuses.
func CleanText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// Cut shortens text to at most limit bytes, between characters.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// Sanitize returns well-formed JSON in a form that jsonb accepts. It refuses a number out of range.
func Sanitize(document []byte) ([]byte, error) {
	if plainlyStorable(document) {
		return document, nil
	}
	// Decoding replaces lone surrogates and broken UTF-8.
	var value any
	if err := kjson.Unmarshal(document, &value); err != nil {
		return nil, err
	}
	return json.Marshal(cleanValue(value))
}

// plainlyStorable spares nearly every document a decoding. It may say no to a storable one.
func plainlyStorable(document []byte) bool {
	const longestFraction = 16383 // jsonb's limit on digits after the point
	if len(document) > longestFraction || !utf8.Valid(document) {
		return false
	}
	for _, escape := range []string{`\u0000`, `\ud`, `\uD`} {
		if bytes.Contains(document, []byte(escape)) {
			return false
		}
	}
	inString := false
	for i := 0; i < len(document); i++ {
		switch c := document[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == 'e' || c == 'E') && i > 0 && document[i-1] <= '9':
			return false // an exponent
		}
	}
	return true
}

func cleanValue(value any) any {
	switch value := value.(type) {
	case string:
		return CleanText(value)
	case []any:
		for i, item := range value {
			value[i] = cleanValue(item)
		}
	case map[string]any:
		for key, item := range value {
			if clean := CleanText(key); clean != key {
				delete(value, key)
				key = clean
			}
			value[key] = cleanValue(item)
		}
	}
	return value
}
