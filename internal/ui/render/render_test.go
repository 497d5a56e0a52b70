package render_test

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/ui/render"
)

const hostile = "=1+1 \x1b[2J\u009b\x7f\u202e \"a\", <b>\r\n\tc"

func written(t *testing.T, format render.Format, table *render.Table, value any) string {
	t.Helper()
	var out bytes.Buffer
	if err := render.Write(&out, format, table, value); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestATableAlignsAndKeepsTextText(t *testing.T) {
	table := render.NewTable("name", "message")
	table.AddColoured(render.Red, "大阪支店", hostile)
	table.Add("a", "")
	want := `NAME       MESSAGE
大阪支店   =1+1 \x1b[2J\u009b\x7f\u202e "a", <b>\r\n\tc
a
`
	if diff := cmp.Diff(want, written(t, render.FormatTable, table, nil)); diff != "" {
		t.Error(diff)
	}
}

func TestCSVKeepsTextText(t *testing.T) {
	table := render.NewTable("a", "b", "c", "d", "e")
	table.Add(hostile, " @SUM(A1)", "-2+3", "-2.5", "a=b")
	got, err := csv.NewReader(strings.NewReader(written(t, render.FormatCSV, table, nil))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	want := [][]string{table.Header, {`'=1+1 \x1b[2J\u009b\x7f\u202e "a", <b>\r` + "\n\tc", "' @SUM(A1)", "'-2+3", "-2.5", "a=b"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestJSONAndYAMLLoseNothingAndPrintNoControls(t *testing.T) {
	want := map[string]string{"message": hostile + "\uffff é"}
	for _, format := range []render.Format{render.FormatJSON, render.FormatYAML} {
		text := written(t, format, nil, want)
		var got map[string]string
		if err := yaml.Unmarshal([]byte(text), &got); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%s: got %q, %v", format, got, err)
		}
		if strings.ContainsAny(text, "\x1b\u009b\x7f\r") {
			t.Errorf("%s has a control character: %q", format, text)
		}
	}
}

func TestConditionsGivesTheWorstMessage(t *testing.T) {
	summary, message := render.Conditions([]fold.Condition{
		{Type: "A", Status: "True", Health: fold.Good, Message: "fine"},
		{Type: "B", Status: "Unknown", Health: fold.Uncertain, Message: "unsure"},
		{Type: "C", Status: "False", Health: fold.Bad, Reason: "Broken"},
		{Type: "D", Status: "False", Health: fold.Bad, Message: "later"},
	})
	if summary != "A=True B=Unknown C=False D=False" || message != "Broken" {
		t.Errorf("got %q, %q", summary, message)
	}
}

func TestOneLongCellWidensOnlyItsRow(t *testing.T) {
	table, long := render.NewTable("reason", "name"), strings.Repeat("x", 20_000)
	table.Add(long, "a")
	for range 400 {
		table.Add("Short", "b")
	}
	want := "REASON   NAME\n" + long + "   a\n" + strings.Repeat("Short    b\n", 400)
	if got := written(t, render.FormatTable, table, nil); got != want {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func TestYAMLInPiecesIsAsKubectlPrintsIt(t *testing.T) {
	item := map[string]any{"big": int64(1) << 60, "half": 0.5, "quoted": []string{"yes", "1e3", "", "2026-01-05T03:12:00Z"},
		"long": strings.Repeat("word ", 40) + "end", "lines": "a\nb\n", "none": nil, "nested": []any{[]any{1, 2}, map[string]any{}}}
	for _, value := range []any{nil, "text", []any{}, map[string]any{}, []any{item, 1, item},
		map[string]any{"apiVersion": "v1", "changes": []any{}, "items": []any{item, item, nil}, "kind": "List", "one": item}} {
		want, err := yaml.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), written(t, render.FormatYAML, nil, value)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestYAMLTakesALongKey(t *testing.T) {
	want := []map[string]int{{strings.Repeat("k", 1030): 1}}
	var got []map[string]int
	if err := yaml.Unmarshal([]byte(written(t, render.FormatYAML, nil, want)), &got); err != nil || !cmp.Equal(want, got) {
		t.Errorf("got %v, %v", got, err)
	}
}
