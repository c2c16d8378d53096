package broker

import (
	"slices"
	"strconv"

	"github.com/halfway/halfway/api"
)

// Page is the part of a list that a user asked for.
type Page struct {
	Limit  int
	Cursor string
}

// ParsePage validates the limit and cursor parameters.
func ParsePage(limit *int, cursor *string) (page Page, err error) {
	if cursor != nil {
		page.Cursor = *cursor
	}
	page.Limit, err = api.CheckCount("limit", limit, api.DefaultPageItems, api.MaxPageItems)
	return page, err
}

// number reads the cursor of a list in numeric order. The first page gives zero.
func (p Page) number() (int64, error) {
	if p.Cursor == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(p.Cursor, 10, 64)
	if err != nil || number < 1 {
		return 0, api.Invalidf("cursor", "is %.40q: pass the last page's nextCursor unchanged", p.Cursor)
	}
	return number, nil
}

// pageOf describes one page of sorted names. Its cursor is the last name on it.
func pageOf[T any](page Page, names []string, describe func(name string) (T, error)) (items []T, cursor string, err error) {
	start, found := slices.BinarySearch(names, page.Cursor)
	if found {
		start++
	}
	if names = names[start:]; len(names) > page.Limit {
		names, cursor = names[:page.Limit], names[page.Limit-1]
	}
	items = make([]T, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		items[i], err = describe(names[i])
	}
	return items, cursor, err
}
