package render

import (
	"bufio"
	"encoding/csv"
	"io"
	"regexp"
	"strings"

	"github.com/rivo/uniseg"
)

// Table is rows of raw text, which is escaped as it is printed.
type Table struct {
	// Header has the columns' names in lower case, as CSV prints them. With none, only rows are printed.
	Header []string
	Rows   []Row
}

// Row has a cell per column.
type Row struct {
	Cells  []string
	Colour Colour
}

// NewTable returns a table with those columns.
func NewTable(header ...string) *Table { return &Table{Header: header} }

// Add appends a row.
func (t *Table) Add(cells ...string) { t.AddColoured("", cells...) }

// AddColoured appends a row that a terminal shows in a colour.
func (t *Table) AddColoured(colour Colour, cells ...string) {
	t.Rows = append(t.Rows, Row{Cells: cells, Colour: colour})
}

// Write prints aligned columns, with one line per row.
func (t *Table) Write(w io.Writer) error {
	const gap = 3
	var rows []Row
	if len(t.Header) > 0 {
		rows = append(rows, Row{Cells: mapped(t.Header, strings.ToUpper), Colour: Bold})
	}
	rows = append(rows, t.Rows...)
	widths := map[int]int{}
	for i, row := range rows {
		rows[i].Cells = mapped(row.Cells, Text)
		for column, cell := range rows[i].Cells {
			widths[column] = max(widths[column], uniseg.StringWidth(cell))
		}
	}
	out, painter := bufio.NewWriter(w), PainterFor(w)
	for _, row := range rows {
		var line strings.Builder
		for column, cell := range row.Cells {
			line.WriteString(cell)
			if column < len(row.Cells)-1 {
				line.WriteString(strings.Repeat(" ", widths[column]-uniseg.StringWidth(cell)+gap))
			}
		}
		_, _ = out.WriteString(painter.Paint(row.Colour, strings.TrimRight(line.String(), " ")) + "\n") // Flush reports it
	}
	return out.Flush()
}

// WriteCSV prints the table for a spreadsheet. A cell that would run as a formula gets a leading apostrophe.
func (t *Table) WriteCSV(w io.Writer) error {
	var records [][]string
	if len(t.Header) > 0 {
		records = append(records, t.Header)
	}
	for _, row := range t.Rows {
		records = append(records, mapped(row.Cells, csvText))
	}
	return csv.NewWriter(w).WriteAll(records)
}

var (
	formula = regexp.MustCompile(`^\s*[-=+@]`)
	number  = regexp.MustCompile(`^-[0-9.]*$`)
)

func csvText(cell string) string {
	if cell = Lines(cell); formula.MatchString(cell) && !number.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

func mapped(cells []string, change func(string) string) []string {
	changed := make([]string, len(cells))
	for i, cell := range cells {
		changed[i] = change(cell)
	}
	return changed
}
