// Package exampletest runs a real gateway for Example functions, which have no testing.T.
package exampletest

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// Gateway starts one. The package's TestMain must call gatewaytest.Main.
func Gateway() (url string, stop func()) {
	e := new(example)
	return gatewaytest.Start(e).URL, func() {
		for _, cleanup := range slices.Backward(e.cleanups) {
			cleanup()
		}
	}
}

// example is as much of a test as gatewaytest needs. A failure is a panic.
type example struct {
	testing.TB
	cleanups []func()
}

func (e *example) Helper()                           {}
func (e *example) Name() string                      { return "Example" }
func (e *example) Failed() bool                      { return false }
func (e *example) Error(args ...any)                 { panic(fmt.Sprint(args...)) }
func (e *example) Errorf(format string, args ...any) { e.Error(fmt.Sprintf(format, args...)) }
func (e *example) Cleanup(cleanup func())            { e.cleanups = append(e.cleanups, cleanup) }

func (e *example) TempDir() string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		e.Error(err)
	}
	e.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
