package txn

import (
	"crypto/sha256"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/store/record"
)

// A half that names a stored txId is a repeat if its messages are equal as JSON.
// Usually its bytes are the same too, and the digests settle it. But a body that
// has been through a jsonb column comes back with other spacing and order, and
// then the stored bodies must be read and parsed. That is too slow for the
// writer, so Accept hands the job to its caller.

// Earlier is the stored transaction that a half must be compared with.
type Earlier struct {
	Contents
	digest digest
	parts  []part
}

// comparison is what Compare found.
type comparison struct {
	with    digest
	differs bool
	missing bool // a stored message was not there to compare
}

// Compare judges a half against the earlier transaction's stored messages, of
// which any that is gone is nil. The half can then be given to Accept again.
func (h *Half) Compare(earlier *Earlier, stored [][]byte) {
	h.compared = &comparison{with: earlier.digest}
	for i := 0; i < len(stored) && !h.compared.differs; i++ {
		if stored[i] == nil {
			h.compared.missing = true
		} else {
			h.compared.differs = !strictjson.Equal(earlier.parts[i].trace.cutFrom(stored[i]), h.parts[i].trace.cutFrom(h.Bodies[i]))
		}
	}
}

// digestInFormat1 is what a migrated transaction has. Its bodies may be gone, so it could not be given a new one.
func (h *Half) digestInFormat1() digest {
	hasher := sha256.New()
	h.writeAsSent(hasher)
	return digest(hasher.Sum(nil))
}

// checkRepeat returns neither value if the half repeats the transaction.
func (tx *Tx) checkRepeat(half *Half) (*Earlier, error) {
	switch compared := half.compared; {
	case tx.producer != half.Producer:
	case tx.digest == half.digest:
		return nil, nil
	case !slices.EqualFunc(tx.parts(), half.parts, equalButForSize):
	case compared == nil && tx.digest == half.digestInFormat1():
		return nil, nil
	case compared == nil || compared.with != tx.digest:
		return &Earlier{Contents: tx.contents(), digest: tx.digest, parts: tx.parts()}, nil
	case compared.differs:
	case !compared.missing:
		return nil, nil
	case !slices.ContainsFunc(tx.places, func(p place) bool { return p.removed }):
		return nil, record.Damaged("a message of transaction %q is missing", tx.id)
	default:
		// To call it a repeat could drop a new message. To advise a new txId could duplicate an old one.
		return nil, tx.withState(api.FieldProblemf(api.CodeTxIDTaken, "txId", "%q is already committed with other bytes, and its messages have since been removed, "+
			"so they cannot be compared: if this is a repeat, it is done and must not be sent under a new txId", tx.id))
	}
	return nil, api.FieldProblemf(api.CodeTxIDTaken, "txId",
		"%q already names another producer's half or other messages: to repeat it, send the same messages; for new ones, use a new txId", half.ID)
}

func equalButForSize(a, b part) bool {
	a, b = a.asSent(), b.asSent()
	a.size = b.size
	return a == b
}
