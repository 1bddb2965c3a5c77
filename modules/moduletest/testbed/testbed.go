// Package testbed sets up what tests and benchmarks run against: folders, the
// trueup binary, and real servers in namespaces of their own.
package testbed

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write writes a file, and the folders above it, with an exact mode.
func Write(t testing.TB, path, text string, mode fs.FileMode) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path, []byte(text), mode))
	Must(t, os.Chmod(path, mode))
}

// Read gives a file's text.
func Read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return string(data)
}

// Tree describes all that is below a folder, an entry to a line: name, mode, owner, and content or target.
func Tree(t testing.TB, root string) string {
	t.Helper()
	var out strings.Builder
	Must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		var detail string
		if info.Mode().IsRegular() {
			detail = Read(t, path)
		} else if info.Mode().Type() == fs.ModeSymlink {
			detail, err = os.Readlink(path)
		}
		st := info.Sys().(*syscall.Stat_t)
		fmt.Fprintf(&out, "%s %v %d:%d %q\n", path[len(root)+1:], info.Mode(), st.Uid, st.Gid, detail)
		return err
	}))
	return out.String()
}

// Run runs a program that must succeed, and gives its standard output. Leading NAME=VALUE words go to its environment.
func Run(t testing.TB, argv ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := Command(t.Context(), argv...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(argv, " "), err, out, &stderr)
	}
	return string(out)
}

// Command prepares a program. Leading NAME=VALUE words go to its environment.
func Command(ctx context.Context, argv ...string) *exec.Cmd {
	env := os.Environ()
	for strings.Contains(argv[0], "=") && !strings.HasPrefix(argv[0], "/") {
		env = append(env, argv[0])
		argv = argv[1:]
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = env
	return cmd
}

// Serve starts a server, and stops it when the test ends. Its output is shown if the test fails.
func Serve(t testing.TB, argv ...string) *exec.Cmd {
	t.Helper()
	RequireIsolation(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	Must(t, err)
	cmd := Command(context.WithoutCancel(t.Context()), argv...)
	cmd.Stdout = log
	cmd.Stderr = log
	Must(t, cmd.Start())
	t.Cleanup(func() {
		// The server may have been stopped by the test, and how it ends says nothing.
		_ = cmd.Process.Signal(syscall.SIGTERM)
		kill := time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		kill.Stop()
		_ = log.Close()
		text := Read(t, log.Name())
		if t.Failed() {
			t.Logf("%s printed:\n%s", argv, text[max(0, len(text)-4000):])
		}
	})
	return cmd
}

// RequireIsolation fails unless the test runs under testdata/isolate, where nothing can reach another host.
func RequireIsolation(t testing.TB) {
	t.Helper()
	if os.Getenv("TRUEUP_ISOLATED") == "" {
		t.Fatal("real servers run only in namespaces of their own; use `make test-real`")
	}
}

// Eventually waits for a condition.
func Eventually(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// FreeAddress is a loopback address with a port that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// Root is the top folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	Must(t, err)
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test does not run inside the checkout")
	return ""
}

// Trueup is the path of the static binary, which `make test-real` and `make bench` build first.
func Trueup(t testing.TB) string {
	t.Helper()
	path := filepath.Join(Root(t), "bin", "trueup")
	_, err := os.Stat(path)
	Must(t, err)
	return path
}
