// Package web holds the console, the page of the API explorer and the JavaScript client.
package web

import "embed"

// Files are served as they are: there is no build step.
//
//go:embed halfway.js console explorer
var Files embed.FS
