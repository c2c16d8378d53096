//go:build !nosync

package badgerstore

const syncWrites = true
