package cli

import (
	"strings"

	"github.com/rivo/uniseg"

	"github.com/statusfold/statusfold/internal/ui/render"
)

const (
	overviewWidth = 120
	// columnGap is the space that a table leaves between columns.
	columnGap = 3
)

func widthOf(cell string) int { return uniseg.StringWidth(render.Text(cell)) }

// columnWidths aligns rows that are printed apart from each other.
type columnWidths []int

// fit widens the columns to hold a table.
func (w *columnWidths) fit(table *render.Table) {
	for _, row := range append([]render.Row{{Cells: table.Header}}, table.Rows...) {
		for column, cell := range row.Cells {
			if column == len(*w) {
				*w = append(*w, 0)
			}
			(*w)[column] = max((*w)[column], widthOf(cell))
		}
	}
}

func (w *columnWidths) join(cells []string) string {
	var line strings.Builder
	for column, cell := range cells {
		line.WriteString(cell + strings.Repeat(" ", (*w)[column]-widthOf(cell)+columnGap))
	}
	return strings.TrimRight(line.String(), " ")
}

// fitLastColumn cuts a table's last column so that its lines fit a width, as far as long names allow.
func fitLastColumn(table *render.Table, width int) {
	const leastRoom = 24
	var widths columnWidths
	widths.fit(table)
	last := len(widths) - 1
	for _, taken := range widths[:last] {
		width -= taken + columnGap
	}
	for _, row := range table.Rows {
		row.Cells[last] = shortened(row.Cells[last], max(width, leastRoom))
	}
}

// shortened cuts text to a width on the screen, with an ellipsis.
func shortened(text string, width int) string {
	if widthOf(text) <= width {
		return text
	}
	end := 0
	for characters := uniseg.NewGraphemes(text); characters.Next(); {
		if width -= widthOf(characters.Str()); width < 1 {
			break
		}
		_, end = characters.Positions()
	}
	return text[:end] + "…"
}
