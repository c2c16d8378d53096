package store

// bulkBytes bounds a batch of a BulkWriter.
const bulkBytes = 4 << 20

// BulkWriter fills a store in batches of a good size. No key may be put twice.
type BulkWriter struct {
	into  Store
	batch []Write
	bytes int
}

// NewBulkWriter starts with an empty batch.
func NewBulkWriter(into Store) *BulkWriter { return &BulkWriter{into: into} }

// Put keeps the value until the next flush.
func (w *BulkWriter) Put(pair Pair) error {
	w.batch, w.bytes = append(w.batch, Write(pair)), w.bytes+len(pair.Key)+len(pair.Value)
	if len(w.batch) < w.into.MaxWrites() && w.bytes < bulkBytes {
		return nil
	}
	return w.Flush()
}

// Flush makes all that was put durable.
func (w *BulkWriter) Flush() error {
	batch := w.batch
	if w.batch, w.bytes = batch[:0], 0; len(batch) == 0 {
		return nil
	}
	return w.into.Apply(batch)
}
