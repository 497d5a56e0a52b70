package cli

import (
	"github.com/rivo/uniseg"

	"github.com/statusfold/statusfold/internal/render"
)

const (
	overviewWidth = 120
	// columnGap is the space that a table leaves between columns.
	columnGap = 3
)

func widthOf(cell string) int { return uniseg.StringWidth(render.Text(cell)) }

// fitLastColumn cuts a table's last column so that its lines fit a width, as far as long names allow.
func fitLastColumn(table *render.Table, width int) {
	const leastRoom = 24
	last := len(table.Header) - 1
	for column, name := range table.Header[:last] {
		widest := len(name)
		for _, row := range table.Rows {
			widest = max(widest, widthOf(row.Cells[column]))
		}
		width -= widest + columnGap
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
