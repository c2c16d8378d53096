//go:build !linux

package badgerstore

// mapping saves time only on Linux.
type mapping struct{}

func findMapping(string) mapping { return mapping{} }

func (mapping) release() bool { return false }
