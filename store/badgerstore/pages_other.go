//go:build !linux

package badgerstore

import "context"

// preparePages mends a cost that only Linux has.
func (s *Store) preparePages(context.Context) {}
