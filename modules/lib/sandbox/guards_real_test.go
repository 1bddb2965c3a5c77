//go:build real && linux

package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// roles are what the test binary does in place of the tests, if SANDBOX_ROLE names one.
var roles = map[string]func(args []string) error{
	"dial": func(args []string) error {
		_, err := net.Dial(args[0], args[1])
		return err
	},
	"loopback": func([]string) error {
		_, err := net.Dial("tcp", testbed.Sure(net.Listen("tcp", "127.0.0.1:80")).Addr().String())
		return err
	},
	"rename": func(args []string) error { return os.Rename(args[0], args[1]) },
	"parent": func(args []string) error {
		s := testbed.Sure(New(context.Background(), args[0]))
		_, err := s.Run(context.Background(), proc.Command{Argv: args[1:]})
		return err
	},
}

func asRole(role string, args ...string) string {
	return "SANDBOX_ROLE=" + role + " " + proc.ShellLine(append([]string{testbed.Sure(os.Executable())}, args...)...)
}

func refused(t *testing.T, s *Sandbox, script string) {
	t.Helper()
	const notFound = 127
	result := try(t, s, script)
	if result.ExitCode == 0 || result.ExitCode == notFound {
		t.Errorf("%s: exit code %d: %s", script, result.ExitCode, result.Output())
	}
}

func running(pattern string) bool { return exec.Command("pgrep", "-fx", pattern).Run() == nil }

func mountAt(t *testing.T, source, target, kind string, flags uintptr, options string) {
	t.Helper()
	testbed.Must(t, unix.Mount(source, target, kind, flags, options))
	t.Cleanup(func() { testbed.Must(t, unix.Unmount(target, unix.MNT_DETACH)) })
}

func mountTmpfs(t *testing.T, dir string) string {
	t.Helper()
	testbed.Must(t, os.MkdirAll(dir, 0o755))
	mountAt(t, "tmpfs", dir, "tmpfs", 0, "mode=751")
	return dir
}

func bindFile(t *testing.T, source, target string) {
	t.Helper()
	testbed.Write(t, target, "", 0o644)
	mountAt(t, source, target, "", unix.MS_BIND, "")
}

func guardsFiles(t *testing.T) {
	dir := t.TempDir()
	mountTmpfs(t, dir+"/a mount")
	mountTmpfs(t, dir+"/a mount/nested")
	for _, name := range []string{"file", "a mount/file", "a mount/nested/file", "source"} {
		testbed.Write(t, filepath.Join(dir, name), "host", 0o644)
	}
	bindFile(t, dir+"/source", dir+"/bound")
	// Without O_CLOEXEC, as a descriptor that this process has inherited would be.
	leaked := testbed.Sure(unix.Open(dir+"/file", unix.O_WRONLY, 0))
	defer unix.Close(leaked)
	before := testbed.Tree(t, dir)
	mounts := testbed.Read(t, "/proc/self/mountinfo")
	s := open(t)
	shell(t, s, "cd "+dir+"; for f in file a*/file a*/nested/file; do printf + >>\"$f\"; done")
	testbed.Equal(t, "the bound file", shell(t, s, "cat "+dir+"/bound"), "host")
	refused(t, s, "echo >"+dir+"/bound")
	refused(t, s, "chmod 600 "+dir+"/bound")
	testbed.Equal(t, "descriptors", shell(t, s, "echo /proc/self/fd/*"), "/proc/self/fd/0 /proc/self/fd/1 /proc/self/fd/2 /proc/self/fd/3")
	testbed.Same(t, "changes", describe(t, dir, testbed.Sure(s.Changes())),
		"a mount/file 644 host+", "a mount/nested/file 644 host+", "file 644 host+")
	testbed.Equal(t, "the host", testbed.Tree(t, dir), before)
	testbed.Equal(t, "the host's mounts", testbed.Read(t, "/proc/self/mountinfo"), mounts)
	testbed.Equal(t, "/run and /dev", shell(t, s, "echo $(stat -c %a /run /dev) $(ls -A /run) $(ls -A /dev)"),
		"755 755 fd full null ptmx pts random shm stderr stdin stdout tty urandom zero")
}

func guardsSockets(t *testing.T) {
	dir := t.TempDir()
	writable := mountTmpfs(t, dir+"/rw")
	readOnly := dir + "/ro"
	testbed.Must(t, os.Mkdir(readOnly, 0o755))
	mountAt(t, writable, readOnly, "", unix.MS_BIND, "")
	testbed.Must(t, unix.Mount("", readOnly, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	listen := func(network, address string) string {
		listener := testbed.Sure(net.Listen(network, address))
		t.Cleanup(func() { listener.Close() })
		return listener.Addr().String()
	}
	for _, folder := range []string{dir, writable} {
		listen("unix", folder+"/socket")
		testbed.Must(t, unix.Mkfifo(folder+"/fifo", 0o666))
		reader := testbed.Sure(os.OpenFile(folder+"/fifo", os.O_RDWR, 0))
		t.Cleanup(func() { reader.Close() })
	}
	bindFile(t, dir+"/socket", dir+"/bound/socket")
	bindFile(t, dir+"/fifo", dir+"/bound/fifo")
	scripts := []string{asRole("dial", "tcp", listen("tcp", "127.0.0.1:0")), asRole("dial", "unix", listen("unix", "@"+dir))}
	for _, folder := range []string{dir, writable, readOnly, dir + "/bound"} {
		// Opening a FIFO like this fails unless it has a reader.
		writeFIFO := fmt.Sprintf("test -p %[1]s; echo | dd of=%[1]s oflag=nonblock status=none", folder+"/fifo")
		scripts = append(scripts, asRole("dial", "unix", folder+"/socket"), writeFIFO)
	}
	s := open(t)
	shell(t, s, "cd "+dir+"; for d in . rw ro; do test -S $d/socket; test -p $d/fifo; done")
	refused(t, s, "touch "+readOnly+"/file")
	for _, script := range scripts {
		testbed.Run(t, "sh", "-ec", script)
		refused(t, s, script)
	}
	shell(t, s, asRole("loopback"))
}

func guardsProcesses(t *testing.T) {
	outside := testbed.Command(t.Context(), "sleep", "601")
	testbed.Must(t, outside.Start())
	t.Cleanup(func() { _ = outside.Wait() }) // The end of the test's context kills it.
	s := open(t)
	refused(t, s, fmt.Sprintf("grep -q '60[1]' /proc/%d/cmdline", outside.Process.Pid))
	try(t, s, fmt.Sprintf("trap '' TERM; kill %d", outside.Process.Pid))
	testbed.Equal(t, "the process outside runs", running("sleep 601"), true)
	shell(t, s, "kill -TERM 1; kill -HUP 1; setsid sleep 602 >/dev/null 2>&1 & sleep 0.2")
	testbed.Equal(t, "the daemon runs", running("sleep 602"), false)
	shell(t, s, "orphan=$(sleep 0.1 >/dev/null & echo $!); timeout 10 sh -c \"while test -e /proc/$orphan; do sleep 0.05; done\"")
	refused(t, s, "readlink /proc/1/exe")
	refused(t, s, "true </dev/tty")
}

func guardsKernel(t *testing.T) {
	// This setting belongs to the test's own network namespace.
	const sysctl = "/proc/sys/net/ipv4/ip_default_ttl"
	testbed.Must(t, os.WriteFile(sysctl, []byte("61"), 0))
	s := open(t)
	refused(t, s, "echo 62 >"+sysctl)
	testbed.Equal(t, "the sysctl outside", testbed.Read(t, sysctl), "61\n")
	refused(t, s, "mount -t tmpfs tmpfs "+t.TempDir())
	refused(t, s, "mknod "+t.TempDir()+"/null c 1 3")
	refused(t, s, "unshare --user true")
	testbed.Equal(t, "capabilities", shell(t, s, "echo $(grep -E '^Cap(Inh|Eff|Bnd)' /proc/self/status)"),
		fmt.Sprintf("CapInh: %016x CapEff: %016[2]x CapBnd: %016[2]x", 0, 0x800405fb))
	for _, kind := range []string{"mnt", "pid", "ipc", "uts", "net"} {
		link := "/proc/self/ns/" + kind
		testbed.Equal(t, kind+" is shared", shell(t, s, "readlink "+link) == testbed.Sure(os.Readlink(link)), false)
	}
	for _, m := range parseMounts(shell(t, s, "cat /proc/self/mountinfo")) {
		options := strings.Join(m.Options, ",")
		if m.Type == "proc" || m.Type == "sysfs" || m.Point == "/dev/null" {
			testbed.Equal(t, m.Point, m.Options[0], "ro")
		}
		testbed.Equal(t, m.Point+" is nodev", strings.Contains(options, "nodev") || isBelow(m.Point, "/dev"), true)
	}
}

func diesWithParent(t *testing.T) {
	dir := t.TempDir()
	parent := testbed.Command(t.Context(), "SANDBOX_ROLE=parent", testbed.Sure(os.Executable()), dir, "sh", "-c", "setsid sleep 603 & wait")
	testbed.Must(t, parent.Start())
	testbed.Eventually(t, 20*time.Second, "the program to start", func() bool { return running("sleep 603") })
	testbed.Must(t, parent.Process.Kill())
	_ = parent.Wait() // It was killed.
	testbed.Eventually(t, 10*time.Second, "the program to end", func() bool { return !running("sleep 603") })
	testbed.Equal(t, "folders left behind", len(testbed.Sure(namesIn(dir))), 1)
	s := testbed.Sure(New(t.Context(), dir))
	testbed.Must(t, s.Close())
	testbed.Same(t, "folders after the next run", testbed.Sure(namesIn(dir)))
}
