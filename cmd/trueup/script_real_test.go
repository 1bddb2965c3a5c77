//go:build real

package main

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// These scripts mount file systems, or need programs that a bare machine lacks.
func TestRealScripts(t *testing.T) {
	testbed.RequireIsolation(t)
	runScripts(t, "../../testdata/real")
}
