//go:build real && linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestMain(m *testing.M) {
	Init()
	role, ok := roles[os.Getenv("SANDBOX_ROLE")]
	if ok {
		if err := role(os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func TestRealAsRoot(t *testing.T) {
	testbed.RequireIsolation(t)
	runScenarios(t)
}

func TestRealInContainer(t *testing.T) {
	if testbed.InsideDebian(t, nil) {
		runScenarios(t)
		t.Run("apt", installsPackage)
	}
}

func runScenarios(t *testing.T) {
	t.Run("changes", listsChanges)
	t.Run("put", hidesPut)
	t.Run("rename", renamesFolders)
	t.Run("contract", keepsContract)
	t.Run("files", guardsFiles)
	t.Run("sockets", guardsSockets)
	t.Run("processes", guardsProcesses)
	t.Run("kernel", guardsKernel)
	t.Run("killed", diesWithParent)
}

func open(t *testing.T) *Sandbox {
	t.Helper()
	s, err := New(t.Context(), filepath.Join(t.TempDir(), "a,b:c"))
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, s.Close()) })
	return s
}

func try(t *testing.T, s *Sandbox, script string) proc.Result {
	t.Helper()
	result, err := s.Run(t.Context(), proc.Command{Argv: []string{"sh", "-ec", script}})
	testbed.Must(t, err)
	return result
}

func shell(t *testing.T, s *Sandbox, script string) string {
	t.Helper()
	result := try(t, s, script)
	if result.ExitCode != 0 {
		t.Fatalf("%s: exit code %d: %s", script, result.ExitCode, result.Output())
	}
	return strings.TrimSpace(string(result.Stdout))
}

func file(text string, mode uint32) *hostfs.Node {
	return &hostfs.Node{Type: hostfs.File, Mode: mode, Content: content.Of([]byte(text))}
}

func listsChanges(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"edited", "opened", "removed/deep/file", "remade/old"} {
		testbed.Write(t, filepath.Join(dir, name), "host", 0o644)
	}
	s := open(t)
	shell(t, s, "cd "+dir+"; umask 22; printf 1 >edited; : >>opened; rm -r removed remade; mkdir -m 700 remade; printf 2 >new; ln -s new link")
	first := testbed.Sure(s.Changes())
	want := []string{
		"edited 644 1", "link -> new", "new 644 2", "remade/ 700", "remade/old gone",
		"removed gone", "removed/deep gone", "removed/deep/file gone",
	}
	testbed.Same(t, "changes", describe(t, dir, first), want...)
	testbed.Same(t, "changes after no run", describe(t, dir, testbed.Sure(s.Changes())))
	shell(t, s, "cd "+dir+"; printf 3 >edited; rm new")
	testbed.Same(t, "later changes", describe(t, dir, testbed.Sure(s.Changes())), "edited 644 3", "new gone")
	testbed.Same(t, "the first changes, read again", describe(t, dir, first), want...)
}

func hidesPut(t *testing.T) {
	dir := t.TempDir()
	testbed.Write(t, dir+"/doomed/file", "host", 0o644)
	testbed.Write(t, dir+"/target/file", "host", 0o644)
	before := testbed.Tree(t, dir)
	s := open(t)
	shell(t, s, "umask 22; printf 1 >"+dir+"/earlier")
	pending := file("", 0o640)
	pending.UID = hostfs.PendingID
	pending.Owner = "daemon"
	testbed.Must(t, s.Put(t.Context(), []Change{
		{dir + "/a/b/file", file("put", 0o4750)},
		{dir + "/doomed", nil},
		{dir + "/link", &hostfs.Node{Type: hostfs.Link, Target: dir + "/target"}},
		{dir + "/link/file", file("through", 0o644)},
		{dir + "/folder", &hostfs.Node{Type: hostfs.Dir, Mode: 0o750, UID: 1, GID: 2}},
		{dir + "/pending", pending},
	}))
	seen := shell(t, s, "cd "+dir+"; test ! -e doomed; cat a/b/file target/file; stat --printf ' %a:%u:%g' a a/b/file folder pending")
	testbed.Equal(t, "inside", seen, "putthrough 755:0:0 4750:0:0 750:1:2 640:1:0")
	testbed.Same(t, "changes", describe(t, dir, testbed.Sure(s.Changes())), "earlier 644 1")
	shell(t, s, "rm "+dir+"/a/b/file")
	testbed.Same(t, "changes", describe(t, dir, testbed.Sure(s.Changes())), "a/b/file gone")
	testbed.Equal(t, "the host", testbed.Tree(t, dir), before)
	err := s.Put(t.Context(), []Change{{dir + "/unknown", hostfs.UnknownFile()}})
	testbed.Equal(t, "unknown content is refused", errors.Is(err, content.ErrUnknown), true)
}

func renamesFolders(t *testing.T) {
	dir := t.TempDir()
	testbed.Write(t, dir+"/a/file", "1", 0o644)
	testbed.Write(t, dir+"/b/file", "2", 0o644)
	s := open(t)
	rename := asRole("rename")
	if s.layout.Attributes == userAttributes {
		rename = "mv" // It copies where the kernel answers EXDEV.
	}
	shell(t, s, "cd "+dir+"; chmod 755 a b; "+rename+" a c; "+rename+" b c/d")
	testbed.Same(t, "changes", describe(t, dir, testbed.Sure(s.Changes())),
		"a gone", "a/file gone", "b gone", "b/file gone", "c/ 755", "c/d/ 755", "c/d/file 644 2", "c/file 644 1")
}

func keepsContract(t *testing.T) {
	s := open(t)
	result, err := s.Run(t.Context(), proc.Command{
		Argv:  []string{"sh", "-c", "cat; pwd; id -u; echo $WORD >&2; exit 3"},
		Dir:   "/usr",
		Env:   []string{"WORD=word"},
		Stdin: []byte("in\n"),
		As:    &syscall.Credential{Uid: 1, Gid: 1},
	})
	testbed.Must(t, err)
	testbed.Equal(t, "output", result.Output(), "in\n/usr\n1\nword")
	testbed.Equal(t, "exit code", result.ExitCode, 3)

	for program, want := range map[string]error{"no-such-program": exec.ErrNotFound, "/no/such/program": fs.ErrNotExist} {
		_, err = s.Run(t.Context(), proc.Command{Argv: []string{program}})
		_, notStarted := errors.AsType[*proc.StartError](err)
		testbed.Equal(t, program+" is missing", notStarted && errors.Is(err, want), true)
	}

	waits := proc.Command{Argv: []string{"sh", "-c", "trap 'echo finished; exit 0' INT; echo started; touch /run/started; while :; do sleep 0.1; done"}}
	interruptible, interrupt := context.WithCancelCause(t.Context())
	go func() {
		for testbed.Sure(hostfs.Lstat(s.layout.run()+"/started")) == nil && interruptible.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		interrupt(&proc.Interrupt{Signal: syscall.SIGINT})
	}()
	result, err = s.Run(interruptible, waits)
	testbed.Must(t, err)
	testbed.Equal(t, "output after an interrupt", string(result.Stdout), "started\nfinished\n")

	late := errors.New("late")
	limited, cancel := context.WithTimeoutCause(t.Context(), 2*time.Second, late)
	defer cancel()
	result, err = s.Run(limited, waits)
	testbed.Equal(t, "error", err, late)
	testbed.Equal(t, "output before the deadline", string(result.Stdout), "started\n")
}

func installsPackage(t *testing.T) {
	testbed.Run(t, "apt-get", "update", "-qq")
	s := open(t)
	testbed.Must(t, s.Put(t.Context(), []Change{{"/usr/sbin/policy-rc.d", file("#!/bin/sh\nexit 101\n", 0o755)}}))
	shell(t, s, "DEBIAN_FRONTEND=noninteractive apt-get install -y nginx; adduser --system probe; su -s /bin/true probe")
	made := map[string]*hostfs.Node{}
	for _, change := range testbed.Sure(s.Changes()) {
		made[change.Path] = change.Node
	}
	testbed.Equal(t, "the site's link", made["/etc/nginx/sites-enabled/default"].Is(hostfs.Link), true)
	testbed.Equal(t, "the user inside", strings.Contains(testbed.Read(t, made["/etc/passwd"].Content.File), "probe:"), true)
	testbed.Equal(t, "the user outside", strings.Contains(testbed.Read(t, "/etc/passwd"), "probe:"), false)
	testbed.Equal(t, "/etc/nginx outside", testbed.Sure(hostfs.Lstat("/etc/nginx")), nil)
}
