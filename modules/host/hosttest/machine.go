// Package hosttest is a fake machine, on which the host kinds are tested without root.
//
// Its files are in a temporary folder, and its programs are Go functions that keep state as the real ones do.
// TestRealHost gives the fakes and the real programs the same commands, and requires the same answers.
package hosttest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Machine starts with no files, the user root, and the tools that change accounts.
type Machine struct {
	// System is what a kind is given.
	System   *tool.System
	Accounts *Accounts

	t *testing.T
	// mu lets one program run at a time.
	mu       sync.Mutex
	programs map[string]Program
	calls    []string
}

// Program is a fake program. It writes its standard output to stdout, and returns an *Exit to fail.
// Any other error fails the test.
type Program func(command proc.Command, stdout io.Writer) error

// Exit is the end of a program that has failed.
type Exit struct {
	Code   int
	Stderr string
}

func (e *Exit) Error() string { return e.Stderr }

func exitf(code int, format string, args ...any) error {
	return &Exit{Code: code, Stderr: fmt.Sprintf(format, args...) + "\n"}
}

// New makes a machine for one test. Its System runs only the programs that are installed in it. PATH is also emptied
// for the length of the test, so that code which goes around the System finds no real program either.
func New(t *testing.T) *Machine {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	root, err := filepath.EvalSymlinks(t.TempDir())
	testbed.Must(t, err)
	m := &Machine{t: t, programs: map[string]Program{}}
	m.Accounts = newAccounts(m)
	m.System = &tool.System{
		Root:         root,
		Runner:       m.run,
		OpenAccounts: m.Accounts.open,
		// The machine's files really belong to whoever runs the test.
		Superuser:  strconv.Itoa(os.Geteuid()),
		Privileged: true,
	}
	return m
}

// Install gives the machine a program. nil takes it away.
func (m *Machine) Install(name string, program Program) {
	m.programs[name] = program
}

func (m *Machine) run(ctx context.Context, command proc.Command) (proc.Result, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := command.Argv[0]
	if ctx.Err() != nil {
		return proc.Result{}, &proc.StartError{Program: name, Err: context.Cause(ctx)}
	}
	program := m.programs[name]
	if program == nil {
		return proc.Result{}, &proc.StartError{Program: name, Err: exec.ErrNotFound}
	}
	m.calls = append(m.calls, strings.Join(command.Argv, " "))
	var stdout strings.Builder
	err := program(command, &stdout)
	result := proc.Result{Stdout: []byte(stdout.String())}
	if exit, ok := errors.AsType[*Exit](err); ok {
		result.ExitCode = exit.Code
		result.Stderr = []byte(exit.Stderr)
		return result, nil
	}
	if err != nil {
		m.t.Errorf("the fake cannot run %q: %v", command.Argv, err)
	}
	return result, err
}

// Run runs a command line that must succeed, as an administrator would. It is split at its spaces.
func (m *Machine) Run(line string) string {
	m.t.Helper()
	command := proc.Command{Argv: strings.Fields(line)}
	out, err := m.System.RunExplained(m.t.Context(), line, command)
	testbed.Must(m.t, err)
	return strings.TrimSpace(out)
}

// Calls gives the command lines that have been run since it was last called.
func (m *Machine) Calls() []string {
	calls := m.calls
	m.calls = nil
	return calls
}

// Path is where a path of the machine really is.
func (m *Machine) Path(path string) string { return m.System.Path(path) }

// Write writes a file that everyone can read, and the folders above it.
func (m *Machine) Write(path, text string) {
	m.t.Helper()
	testbed.Write(m.t, m.Path(path), text, 0o644)
}

// Read gives the text of a file. It is empty if there is none.
func (m *Machine) Read(path string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.Path(path))
	testbed.Must(m.t, tool.IgnoreNotExist(err))
	return string(data)
}

// Exists reports whether anything is at a path, a dangling link included.
func (m *Machine) Exists(path string) bool {
	_, err := os.Lstat(m.Path(path))
	return err == nil
}

// Mkdir makes a folder, and those above it.
func (m *Machine) Mkdir(path string) {
	m.t.Helper()
	testbed.Must(m.t, os.MkdirAll(m.Path(path), 0o755))
}

// Chmod sets a mode.
func (m *Machine) Chmod(path string, mode fs.FileMode) {
	m.t.Helper()
	testbed.Must(m.t, os.Chmod(m.Path(path), mode))
}

// Mode gives the permissions at a path.
func (m *Machine) Mode(path string) fs.FileMode {
	m.t.Helper()
	info, err := m.System.Stat(path)
	testbed.Must(m.t, err)
	return info.Mode().Perm()
}

// Link makes a link to a path of the machine, or to the real /dev/null.
func (m *Machine) Link(path, target string) {
	m.t.Helper()
	if target != os.DevNull {
		target = m.Path(target)
	}
	m.Mkdir(filepath.Dir(path))
	testbed.Must(m.t, os.Symlink(target, m.Path(path)))
}

// Remove removes a path, and all that is below it.
func (m *Machine) Remove(path string) {
	m.t.Helper()
	testbed.Must(m.t, os.RemoveAll(m.Path(path)))
}

// Tree describes all the machine's files. It suits Scenario.Observe.
func (m *Machine) Tree() string {
	m.t.Helper()
	return testbed.Tree(m.t, m.System.Root)
}

// Unreadable is a Scenario.Break that puts a link to itself in the place of a path, which stops even root.
func (m *Machine) Unreadable(path string) func() (mend func()) {
	return func() func() {
		aside := filepath.Join(m.t.TempDir(), "aside")
		testbed.Must(m.t, os.Rename(m.Path(path), aside))
		m.Link(path, path)
		return func() {
			m.Remove(path)
			testbed.Must(m.t, os.Rename(aside, m.Path(path)))
		}
	}
}

// Failing is a Scenario.Break that has a program fail.
func (m *Machine) Failing(name string) func() (mend func()) {
	return func() func() {
		working := m.programs[name]
		m.Install(name, func(proc.Command, io.Writer) error { return exitf(2, "%s: it is broken", name) })
		return func() { m.Install(name, working) }
	}
}

// newFlags starts to describe a program's options. One that the fake does not know is an error, and so fails the test.
func newFlags() *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// Drift is a change behind a kind's back by a command line. Without paths, a plan must list only the field's own.
func (m *Machine) Drift(line string, paths ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { m.Run(line) }, Paths: paths}
}

// Compare is an error unless a text is the one wanted. It suits Scenario.Verify.
func Compare(got, want string) error {
	if got != want {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return nil
}
