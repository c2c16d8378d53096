package engine

import "github.com/halfway/halfway/store/record"

// nearBytes is the largest gap that is read through, to serve two pointers with one extent.
const nearBytes = 2 << 10

// follow reads what pointers lead to, and checks it against their checksums.
func (e *Engine) follow(pointers ...pointer) ([][]byte, error) {
	if len(pointers) == 0 {
		return nil, nil
	}
	var extents []Extent
	within := make([]int, len(pointers))
	for i, at := range pointers {
		if last := len(extents) - 1; last >= 0 && extents[last].isJustBefore(at.Extent) {
			extents[last].Length = at.Offset + at.Length - extents[last].Offset
		} else {
			extents = append(extents, at.Extent)
		}
		within[i] = len(extents) - 1
	}
	read, err := e.volume.Read(extents)
	if err != nil {
		return nil, err
	}
	found := make([][]byte, len(pointers))
	for i, at := range pointers {
		start := at.Offset - extents[within[i]].Offset
		if found[i] = read[within[i]][start:][:at.Length:at.Length]; checksum(found[i]) != at.sum {
			return nil, record.Damaged("block %d of segment %d fails its checksum", at.Block, at.Segment)
		}
	}
	return found, nil
}

func (x Extent) isJustBefore(next Extent) bool {
	end := x.Offset + x.Length
	return x.Address == next.Address && end <= next.Offset && next.Offset-end <= nearBytes
}
