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
