//go:build nosync

package badgerstore

// This build exists so that the power-loss test can be seen to fail.
const syncWrites = false
