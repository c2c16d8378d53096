package strictjson

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Equal reports whether two texts hold the same JSON value, whatever their
// spacing, escapes and order of names. Numbers are compared exactly, as decimals:
// 1e2 equals 100.0, but two 20-digit ids that round to one float differ.
// Neither text may have a name twice in one object.
func Equal(a, b []byte) bool {
	hashA, errA := hashValue(jsontext.NewDecoder(bytes.NewBuffer(a), jsontext.AllowDuplicateNames(true)))
	hashB, errB := hashValue(jsontext.NewDecoder(bytes.NewBuffer(b), jsontext.AllowDuplicateNames(true)))
	return errA == nil && errB == nil && hashA == hashB
}

type hash = [sha256.Size]byte

// hashValue hashes the next value. Hashing, unlike sorting, needs no memory for a large object.
func hashValue(decoder *jsontext.Decoder) (sum hash, err error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return sum, err
	}
	kind := token.Kind()
	switch kind {
	case '[':
		for err == nil && decoder.PeekKind() != ']' {
			var element hash
			element, err = hashValue(decoder)
			sum = hashPair(sum, element)
		}
	case '{':
		for err == nil && decoder.PeekKind() != '}' {
			var name, value hash
			if name, err = hashValue(decoder); err == nil {
				value, err = hashValue(decoder)
			}
			member := hashPair(name, value)
			subtle.XORBytes(sum[:], sum[:], member[:]) // XOR gives the same sum for any order of the members
		}
	case '0':
		return sha256.Sum256(append([]byte{byte(kind)}, normalNumber(token.String())...)), nil
	default:
		return sha256.Sum256(append([]byte{byte(kind)}, token.String()...)), nil
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return sha256.Sum256(append([]byte{byte(kind)}, sum[:]...)), err
}

func hashPair(first, second hash) hash {
	var both [2 * sha256.Size]byte
	copy(both[copy(both[:], first[:]):], second[:])
	return sha256.Sum256(both[:])
}

// normalNumber writes a JSON number as digits with no zero at either end, and an
// exponent: 1.50 and 15e-1 both give "15e-1".
func normalNumber(text string) string {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(text), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if hasPower && err != nil {
		return text // with such an exponent, it equals only itself
	}
	unsigned, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent += int64(len(whole) - len(digits))
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0e0"
	}
	if negative {
		digits = "-" + digits
	}
	return digits + "e" + strconv.FormatInt(exponent, 10)
}
