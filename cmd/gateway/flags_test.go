package main

import (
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
