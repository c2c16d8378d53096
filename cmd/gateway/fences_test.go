package main

import (
	"fmt"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFencesAreReadAsPeopleWriteThem(t *testing.T) {
	fences, err := parseFences([]string{
		"shop=postgresql+psycopg://u:p%40ss@a:5432,[::1],b/shop?sslmode=disable,mail=MariaDB://u:p@ss@a:3306,b/mail?ssl-mode=required\r\n" +
			"team/shop=postgres://a/shop?user=u&password=secret&table_prefix=team",
		" local=postgres://u@/shop?host=/run/postgresql ",
	})
	require.NoError(t, err)
	assert.Equal(t, "map[default:map[local:postgres:///shop mail:mysql://a:3306,b/mail shop:postgres://a:5432,[::1],b/shop] "+
		"team:map[shop:postgres://a/shop?table_prefix=team]]", fmt.Sprint(fences))
}

func TestABadFenceIsToldWhyWithoutItsPassword(t *testing.T) {
	for value, want := range map[string]string{
		"postgres://u:s3cret@h/db":                                     "PRODUCER=URL",
		"postgres://u:s3cret@h/db?sslmode=disable":                     "PRODUCER=URL",
		"shop=jdbc:postgresql://h/db?password=s3cret":                  "jdbc:",
		"shop=Host=h;Password=s3cret":                                  "not of the form",
		"shop=postgres://u:s3cret/x@h/db":                              "percent-encode",
		"shop=postgres://u:s3cret#x@h/db":                              "percent-encode",
		"shop=postgres://u:s3cret?x@h/db":                              "percent-encode",
		"shop=postgres://u:s3cret%@h/db":                               "percent-encode",
		"shop=postgres://u:s3cret@h":                                   "DATABASE",
		"shop=postgres://u:s3cret@h:port/db":                           "port",
		"shop=postgres://h/db?password=s3cret&sslmode=on":              "sslmode",
		"shop=postgres://u:s3cret@h/db?table_prefix=a-b":               "table_prefix",
		"shop=mysql://u:s3cret@h/db?useSSL=true":                       "useSSL",
		"shop=mysql://u:s3cret@h/a shop=mysql://u:s3cret@h/b":          "twice",
		"shop=mysql://u:s3cret@h/db billing=mysql://other:s3cret@h/db": "same table",
	} {
		_, err := parseFences([]string{value})
		if assert.ErrorContains(t, err, want, value) {
			assert.NotContains(t, err.Error(), "s3cret")
		}
	}
}

func TestAURLWithoutItsFlagIsNotQuoted(t *testing.T) {
	for _, args := range [][]string{
		{"--fence", "shop=postgres://h/shop", "mail=postgres://u:s3cret@h/mail"},
		{"--fence", "shop", "postgres://h/shop?password=s3cret"},
		{"fence", "mysql://u:s3cret@h/shop"},
	} {
		_, err := kong.Must(&commandLine{}, serveDefaults()).Parse(args)
		require.Error(t, err)
		assert.Regexp(t, `^unexpected argument [a-z=]+://\.\.\. \(see '[^']+'\)$`, pointToHelp(err).Error())
	}
}
