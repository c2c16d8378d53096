package store

import "errors"

// ErrUnavailable marks a store that cannot be reached just now, or that another
// gateway has taken over.
var ErrUnavailable = errors.New("the store is unavailable")

// Shared is a Store that another gateway can take over. An Apply proves that none has.
type Shared interface {
	// Confirm is that proof for a batch with nothing to write. It fails as Apply does.
	Confirm() error
}
