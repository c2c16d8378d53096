//go:build smallsegments

package badgerstore

// This build lets tests seal, copy and remove segments with little data.
const segmentBytes = 256 << 10
