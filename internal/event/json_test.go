package event_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
)

var documents = []string{`null`, `{}`, `[]`, `""`, `0`, `1`, `false`, `"1"`, `[null]`, `[1,2]`, `[2,1]`, `{"a":null}`,
	`{"b":null}`, `{"a":{}}`, `{"a":[]}`, `{"a":1,"A":2}`, `{"a":[{"b":"\u00e9\ud800"}]}`, `{"a":[{"b":1e300}]}`, "\"\xff\""}

func TestUnmarshalIntoAnyIsAsEncodingJSON(t *testing.T) {
	for _, document := range documents {
		var got, want any
		if err := json.Unmarshal([]byte(document), &want); err != nil {
			t.Fatal(err)
		}
		if err := event.Unmarshal([]byte(document), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %#v (%v), want %#v", document, got, err, want)
		}
	}
}

func TestEqualIsAsDeepEqual(t *testing.T) {
	values := func() []any {
		all := []any{int64(1), []any(nil), map[string]any(nil), []string{"a"}, map[string]any{"a": []string{"a"}}}
		for _, document := range documents {
			var value any
			if err := json.Unmarshal([]byte(document), &value); err != nil {
				t.Fatal(err)
			}
			all = append(all, value)
		}
		return all
	}
	for _, a := range values() {
		for _, b := range values() {
			if got := event.Equal(a, b); got != reflect.DeepEqual(a, b) {
				t.Errorf("Equal(%#v, %#v) is %t", a, b, got)
			}
		}
	}
}
