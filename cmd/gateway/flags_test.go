package main

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnOriginIsHeldAsABrowserSendsIt(t *testing.T) {
	for typed, sent := range map[string]origin{
		"HTTPS://Shop.Example:443/": "https://shop.example",
		"https://Bücher.example":    "https://xn--bcher-kva.example",
		"http://пример.рф:3000":     "http://xn--e1afmkfd.xn--p1ai:3000",
		"http://my_app--1:8080":     "http://my_app--1:8080",
		"http://[::1]:3000":         "http://[::1]:3000",
	} {
		var held origin
		assert.NoError(t, held.UnmarshalText([]byte(typed)), typed)
		assert.Equal(t, sent, held)
	}
}

func TestATargetIsARangeOrOneAddress(t *testing.T) {
	var held addressRange
	for typed, want := range map[string]string{"10.0.0.0/8": "10.0.0.0/8", "127.0.0.1": "127.0.0.1/32", "::1": "::1/128"} {
		assert.NoError(t, held.UnmarshalText([]byte(typed)), typed)
		assert.Equal(t, want, held.prefix.String())
	}
	assert.ErrorContains(t, held.UnmarshalText([]byte("shop.example")), "10.0.0.0/8")
}

func TestLevelsAndSizesAsPeopleTypeThem(t *testing.T) {
	var level logLevel
	assert.NoError(t, level.UnmarshalText([]byte("WARNING")))
	assert.EqualValues(t, slog.LevelWarn, level)
	for typed, want := range map[string]byteSize{"0": 0, "0 MB": 0, "500mb": 500e6, "2Gi": 2 << 30, "1.073741824e+09": 1 << 30} {
		var size byteSize
		assert.NoError(t, size.UnmarshalText([]byte(typed)), typed)
		assert.Equal(t, want, size)
	}
}
