//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

// Init does nothing on a system that has no sandbox.
func Init() {}

func checkSupport() error { return errors.New("it takes Linux, for its namespaces and overlayfs") }

func initCommand() *exec.Cmd { return &exec.Cmd{} }
