package event_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/statusfold/statusfold/internal/event"
)

// message has a usable envelope. A repeated field overrides it.
func message(fields string) []byte {
	return []byte(`{"clusterUID":"c","epoch":"e","counter":2,"time":"2026-01-01T00:00:00Z",` + fields + `}`)
}

const upsert = `"type":"upsert","kind":"Node","name":"n"`

// envelopes maps a message's fields to part of its error, or to "" if it is usable.
var envelopes = map[string]string{
	`"type":"heartbeat"`: "",
	`"type":"open","counter":1,"settings":{"conditions":["a\u0000"]}`:    "",
	`"type":"watching","kinds":[{"kind":"Node"}]`:                        "",
	`"type":"begin","kind":"Node"`:                                       "",
	`"type":"end","kind":"Node","state":{"status":"not-served"}`:         "",
	`"type":"lost","kind":"Node","state":{"reason":"\ud800\u0000"}`:      "",
	`"type":"delete","kind":"Node","name":"n","object":{"a":"\u0000"}`:   "",
	upsert + `,"actor":"\u0000","object":{},"state":{"reason":"\u0000"}`: "",

	`"type":`:                                                  "not a statusfold message",
	`"type":"heartbeat","counter":"2"`:                         "not a statusfold message",
	`"type":"heartbeat","counter":0`:                           "epoch and counter",
	`"type":"heartbeat","epoch":""`:                            "epoch and counter",
	`"type":"heartbeat","clusterUID":""`:                       "cluster UID",
	`"type":"heartbeat","counter":1`:                           "must open with counter 1",
	`"type":"open","settings":{}`:                              "must open with counter 1",
	`"type":"open","counter":1`:                                "without settings",
	`"type":"watching","kinds":[{}]`:                           "kind is missing",
	`"type":"begin"`:                                           "kind is missing",
	`"type":"end","kind":"Node"`:                               "no usable kind state",
	`"type":"lost","kind":"Node","state":{"status":"served"}`:  "no usable kind state",
	`"type":"upsert","kind":"Node"`:                            "names no object",
	`"type":"gossip"`:                                          `unknown message type "gossip"`,
	upsert + `,"name":"` + strings.Repeat("n", 513) + `"`:      "longer than 512",
	upsert + `,"name":"` + strings.Repeat(`\u0000`, 200) + `"`: "longer than 512",
}

func TestDecodeChecksTheEnvelope(t *testing.T) {
	for fields, want := range envelopes {
		_, err := event.Decode(message(fields))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: the error is %v, want %q", fields, err, want)
		}
	}
}

var objects = []struct{ sent, kept, problem string }{
	{sent: `{"b":1.50,"a":[true,false,"1e9"]}`, kept: `{"b":1.50,"a":[true,false,"1e9"]}`},
	{sent: `{"a\u0000":["x\u0000","\ud800"],"n":9007199254740993}`, kept: `{"a�":["x�","�"],"n":9007199254740993}`},
	{sent: `{"a\u0000":1,"a\ufffd":2}`, kept: `{"a�":2}`},
	{sent: "{\"a\":\"\xff\"}", kept: `{"a":"�"}`},
	{sent: `{"a":"\\u0000 \ud83d\ude00"}`, kept: `{"a":"\\u0000 😀"}`},
	{sent: `{"a":1E-99999}`, kept: `{"a":0}`},
	{sent: `{"a":0.` + strings.Repeat("0", 20000) + `}`, kept: `{"a":0}`},
	{sent: `{"b":"` + strings.Repeat("1", 20000) + `","a":1}`, kept: `{"b":"` + strings.Repeat("1", 20000) + `","a":1}`},
	{sent: `{"a":"\"","b":1e999999}`, problem: "1e999999"},
	{sent: `[]`, problem: "not a JSON object"},
	{sent: `null`, problem: "not a JSON object"},
	{sent: `{"a":"` + strings.Repeat("x", event.MaxObjectBytes) + `"}`, problem: "over the limit"},
}

func TestDecodeCleansAnObjectOrMakesAStub(t *testing.T) {
	for _, c := range objects {
		m, err := event.Decode(message(upsert + `,"object":` + c.sent))
		if err != nil || string(m.Object) != c.kept || (m.Error == "") != (c.problem == "") || !strings.Contains(m.Error, c.problem) {
			t.Errorf("%.60s gives %.60s and %q (%v), want %.60s and %q", c.sent, m.Object, m.Error, err, c.kept, c.problem)
		}
	}
	if m, err := event.Decode(message(upsert + `,"error":"too large"`)); err != nil || m.Error != "too large" {
		t.Errorf("a stub's error becomes %q (%v)", m.Error, err)
	}
}

// FuzzDecode checks that whatever is accepted can be stored, and is accepted unchanged a second time.
func FuzzDecode(f *testing.F) {
	for fields := range envelopes {
		f.Add(message(fields))
	}
	for _, c := range objects {
		if len(c.sent) < 100 {
			f.Add(message(upsert + `,"object":` + c.sent))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := event.Decode(data)
		if err != nil {
			return
		}
		if m.Type == event.Upsert && m.Object == nil && m.Error == "" {
			t.Fatal("an upsert has neither an object nor an error")
		}
		encoded, err := json.Marshal(struct {
			event.Message
			Time int `json:"time,omitempty"` // Go reads some times that it will not write.
		}{Message: m})
		if err != nil || !utf8.Valid(encoded) {
			t.Fatalf("%q is not sound JSON: %v", encoded, err)
		}
		for tokens := json.NewDecoder(strings.NewReader(string(encoded))); ; {
			token, err := tokens.Token()
			if err == io.EOF {
				break
			}
			if text, _ := token.(string); err != nil || strings.Contains(text, "\x00") {
				t.Fatalf("Postgres would refuse %s (%v)", encoded, err)
			}
		}
		if again, err := event.Decode(encoded); err != nil || again.Key != m.Key || again.Error != m.Error {
			t.Fatalf("%s decodes to %+v (%v)", encoded, again, err)
		}
	})
}
