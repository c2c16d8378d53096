package strictjson_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/internal/strictjson"
)

func TestEqualComparesValuesAndNotSpelling(t *testing.T) {
	// The texts of each row are equal, and differ from those of every other row.
	rows := [][]string{
		{`{"sku":"A1","qty":2}`, "{ \"qty\": 2.0,\r\n \"sku\": \"\\u00411\" }"},
		{`{"sku":2,"qty":"A1"}`}, {`{"sku":"A1","qty":"2"}`}, {`{"sku":"A1","qty":2,"x":null}`},
		{`{"a":{"b":1,"c":[]}}`, `{"a":{"c":[ ],"b":1}}`}, {`{"a":{"b":1},"c":[]}`},
		{`[1,2]`}, {`[2,1]`}, {`[[1],2]`}, {`[1,1]`}, {`[]`}, {`{}`}, {`""`}, {`null`}, {`"null"`}, {`true`}, {`false`},
		{`"é/🙂"`, `"\u00e9\/\ud83d\ude42"`}, {`"e\u0301/🙂"`},
		{`100`, `1e2`, `1.00E+2`, `1000e-1`, `0.1e3`}, {`-100`}, {`10`}, {`0.015`, `15e-3`}, {`0`, `-0`, `0.00`, `0e5`},
		{`12345678901234567890`}, {`12345678901234567891`}, {`0.1`}, {`0.10000000000000000001`}, {`1e99999999999`}, {`1e99999999998`},
	}
	for i, row := range rows {
		for j, other := range rows {
			for _, a := range row {
				for _, b := range other {
					assert.Equal(t, i == j, strictjson.Equal([]byte(a), []byte(b)), "%s and %s", a, b)
				}
			}
		}
	}
}
