//go:build !smallsegments

package badgerstore

import "github.com/halfway/halfway/store/engine"

const segmentBytes = engine.SegmentBytes
