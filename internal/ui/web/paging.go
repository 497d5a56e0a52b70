package web

import "strconv"

// PageSize is how many rows a list shows at once.
const PageSize = 50

// Paging is a place in a list.
type Paging struct {
	Page  int `json:"page"`
	Pages int `json:"pages"`
	Total int `json:"total"`
	// Next is the query string of the next page, or "" on the last. It names the last row, so that no row is shown twice or passed over.
	Next string `json:"next"`

	size int
}

func (r *Request) pageNumber() (int, error) {
	if r.Get("page") == "" {
		return 1, nil
	}
	page, err := strconv.Atoi(r.Get("page"))
	if err != nil || page < 1 {
		return 0, BadInput("page must be a number from 1 up")
	}
	return page, nil
}

// Paging reads the page's number. One past the end gives the last page.
func (r *Request) Paging(total int) (Paging, error) {
	p, err := r.pagingBy(PageSize, total)
	if r.Get("after") != "" {
		p.size = 0 // the number is then only a label
	}
	return p, err
}

func (r *Request) pagingBy(size, total int) (Paging, error) {
	page, err := r.pageNumber()
	pages := (total + size - 1) / size
	return Paging{Page: min(page, max(pages, 1)), Pages: pages, Total: total, size: size}, err
}

// Offset is how many rows to pass over.
func (p *Paging) Offset() int { return (p.Page - 1) * p.size }

// Onward cuts rows to a page. If there were more, it returns the query string that goes on from the last one.
func Onward[T any](here Link, rows []T, parameter string, cursor func(last T) string) (page []T, next string) {
	if len(rows) <= PageSize {
		return rows, ""
	}
	return rows[:PageSize], here.With(parameter, cursor(rows[PageSize-1])).parameters()
}
