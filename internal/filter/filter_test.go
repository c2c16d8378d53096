package filter_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/filter"
)

func stored(body string) []byte {
	return []byte(`{"id":"t:0","txId":"t","topic":"orders","key":"k1","headers":{"x-tenant":"acme"},"body":` + body + `}`)
}

// verdict is "match", "no", or the reason why the message cannot be judged.
func verdict(t *testing.T, expression string, message []byte) string {
	f, err := filter.Parse(expression)
	require.NoError(t, err, expression)
	switch matches, err := f.Match(message); {
	case err != nil:
		return strings.TrimPrefix(err.Error(), "the filter cannot judge this message: ")
	case matches:
		return "match"
	}
	return "no"
}

func TestVerdicts(t *testing.T) {
	const european = `body.amount > 100 && body.region == 'eu'`
	const quoted = `cannot compare the string "150" with the number 100`
	for _, c := range [][3]string{
		{european, `{"amount":150,"region":"eu"}`, "match"},
		{european, ` { "amount" : 100.5 , "regi\u006fn" : "e\u0075" }`, "match"},
		{european, `{"amount":100,"region":"eu"}`, "no"},
		{european, `{"amount":"150","region":"eu"}`, quoted},
		{european, `{"amount":"150","region":"us"}`, "no"},
		{`key == 'k1' && tag == '' && headers['x-tenant'] == 'acme'`, `1`, "match"},
		{`body.a == 'Zürich' && body['città'] == 1.5`, `{"a":"Zürich","città":1.5}`, "match"},

		// What is missing or null is no match, even under a negation.
		{european, `{"region":"eu"}`, "no"},
		{european, `{"amount":null,"region":"eu"}`, "no"},
		{european, `"text"`, "no"},
		{european, `null`, "no"},
		{`!(body.amount > 100)`, `{}`, "no"},
		{`body.region != 'eu'`, `{"region":null}`, "no"},
		{`headers.other == 'a'`, `1`, "no"},
		{`body.items[2].sku == 'A'`, `{"items":[]}`, "no"},
		{`body.name.startsWith('A')`, `{"name":null}`, "no"},
		{`body.items.exists(i, i.qty > 1)`, `{"items":null}`, "no"},
		{`body.items.exists(i, i.qty > 1)`, `{"items":[{},null,{"qty":2}]}`, "match"},
		{`body.a > 1 || body.b > 1`, `{"b":2}`, "match"},
		{`!has(body.a.b) && !has(body.c) && has(body.d) && !('c' in body)`, `{"c":null,"d":0}`, "match"},
		{`body.a == null && body.b != null`, `{"a":null,"b":1}`, "match"},

		// A value of the wrong type is never passed over in silence.
		{`body.amount == 100`, `{"amount":"150"}`, quoted},
		{`body.amount != 100`, `{"amount":"150"}`, quoted},
		{`body.amount in [100]`, `{"amount":"150"}`, quoted},
		{`body.missing > 1 || body.amount > 100`, `{"amount":"150"}`, quoted},
		{`body.items.exists(i, i.qty > 100)`, `{"items":[{},{"qty":"150"}]}`, quoted},
		{`body.missing || body.paid`, `{"paid":"yes"}`, `the string "yes" is not true or false`},
		{`body.paid`, `{"paid":1}`, `the number 1 is not true or false`},
		{`body.a * 2 > 1`, `{"a":"1"}`, `cannot apply * to the string "1" and the number 2`},
		{`1 / body.a > 1`, `{"a":0}`, "division by zero"},
		{`double(body.amount) > 100`, `{"amount":"150"}`, "match"},
		{`body.amount in [150, '150']`, `{"amount":"7"}`, "no"},

		// Numbers are exact.
		{`body.id == 9007199254740993`, `{"id":9007199254740993}`, "match"},
		{`body.id == 9007199254740993`, `{"id":9007199254740992}`, "no"},
		{`body.id == 9007199254740992.0`, `{"id":9007199254740993}`, "no"},
		{`body.id == 18446744073709551615u`, `{"id":18446744073709551615}`, "match"},
		{`body.id > 100000000000000000000.0`, `{"id":100000000000000000001}`, "match"},
		{`body.a > 100`, `{"a":100.000000000000000001}`, "match"},
		{`body.a < 0.10000000000000000001 && -body.a > -0.10000000000000000001`, `{"a":0.1}`, "match"},
		{`body.a == -1.5 && body.a - 1.0 == - 2.5`, `{"a":-15e-1}`, "match"},
		{`body.a + body.b == 0.3`, `{"a":0.1,"b":0.2}`, "match"},
		{`body.price * body.qty == 59.97`, `{"price":19.99,"qty":3}`, "match"},
		{`body.a / 100 > 1.4 && body.a % 100 == 50 && body.a in [150]`, `{"a":150.0}`, "match"},
		{`int(body.a) == 1 && string(body.a) == '1.5' && double(body.a) == 1.5`, `{"a":1.5}`, "match"},
		{`body.a > 1`, `{"a":1e999999999}`, "the number 1e999999999 has more than 400 digits"},

		{`body.sku.matches('^A[0-9]+$') && size(body.tags) == 2 && 'b' in body.tags`, `{"sku":"A1","tags":["a","b"]}`, "match"},
		{`body.tags == ['a'] && body.tags.filter(t, t != 'a').size() == 0 && body.o == {'n': 1.5}`, `{"tags":["a"],"o":{"n":1.5}}`, "match"},
		{`timestamp(body.at) + duration('1h') > timestamp('2027-01-02T00:30:00Z')`, `{"at":"2027-01-02T00:00:00Z"}`, "match"},
		{`(body.vip ? body.a : body.b) > 1 && (body.vip ? body.ok : false)`, `{"vip":true,"a":2,"ok":true}`, "match"},
	} {
		assert.Equal(t, c[2], verdict(t, c[0], stored(c[1])), "%s on %s", c[0], c[1])
	}
}

func TestABinaryMessageHasNoBody(t *testing.T) {
	message := []byte(`{"id":"t:0","tag":"a","bodyBase64":"AA=="}`)
	assert.Equal(t, "no", verdict(t, `body.amount > 1`, message))
	assert.Equal(t, "match", verdict(t, `tag == 'a' && key == '' && size(headers) == 0`, message))
}

func TestWorkOnAMessageIsBounded(t *testing.T) {
	message := stored(fmt.Sprintf(`{"list":[%s0],"text":%q}`, strings.Repeat("0,", 5000), strings.Repeat("a", 2<<20)))
	for _, expression := range []string{
		`body.list.all(a, body.list.all(b, a == b))`,
		`body.list.all(a, body.list == body.list)`,
		`size(body.list.map(a, body.text + body.text)) > 0`,
		`body.list.exists(a, body.text.contains('b'))`,
		`body.text.matches('(a*)*b')`,
	} {
		assert.Contains(t, verdict(t, expression, message), "more than 250000 steps", expression)
	}
	assert.Equal(t, "match", verdict(t, `size(body.list.map(a, a + 1)) == 5001 && 'list' in body && !body.text.contains('b')`, message))
}

func TestABadExpressionIsRefusedWithItsPosition(t *testing.T) {
	for expression, position := range map[string]string{
		`body.amount > `:                  "line 1, column 15",
		`body.region = 'eu'`:              "line 1, column 13",
		"body.a > 1 &&\r\n  amount > 100": "line 2, column 3: undeclared reference to 'amount';",
		`key > 5`:                         "line 1, column 5",
		`double(body.a) == 1`:             "as in 100.0",
		`key + 'a'`:                       "not true or false",
		`key.matches('(')`:                "line 1, column 13",
		`key.matches(tag)`:                "line 1, column 13",
		`key.matches('a{900}')`:           "line 1, column 13",
		strings.Repeat("(", 2000):         "line 1",
		strings.Repeat(" ", 5000) + "a":   "4096",
	} {
		_, err := filter.Parse(expression)
		problem, worded := errors.AsType[*api.Problem](err)
		if assert.True(t, worded, expression) {
			assert.Equal(t, "filter", problem.Field)
			assert.Equal(t, 400, problem.Status)
			assert.Contains(t, problem.Detail, position)
		}
	}
}

func TestABlankFilterIsNone(t *testing.T) {
	f, err := filter.Parse("\uFEFF \r\n")
	require.NoError(t, err)
	require.Nil(t, f)
}

func BenchmarkMatch(b *testing.B) {
	f, _ := filter.Parse(`body.amount > 100 && body.region == 'eu'`)
	message := stored(fmt.Sprintf(`{"amount":150,"region":"eu","note":%q}`, strings.Repeat("x", 1000)))
	for b.Loop() {
		_, _ = f.Match(message)
	}
}
