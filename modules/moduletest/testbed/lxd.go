package testbed

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// LXD is a daemon of the test's own.
type LXD struct {
	t testing.TB
	// Dir is its LXD_DIR.
	Dir    string
	daemon *exec.Cmd
}

// StartLXD starts a daemon that has never been initialised. It and its instances end with the test.
func StartLXD(t testing.TB) *LXD {
	t.Helper()
	// The path must be short enough for a socket, and open to the instances' users.
	dir, err := os.MkdirTemp("/tmp", "lxd") //nolint:usetesting // see above
	Must(t, err)
	Must(t, os.Chmod(dir, 0o711))
	l := &LXD{t: t, Dir: dir}
	t.Cleanup(func() {
		for _, mount := range []string{"shmounts", "devlxd"} {
			_ = syscall.Unmount(filepath.Join(dir, mount), syscall.MNT_DETACH) // the daemon may have done so
		}
		Must(t, os.RemoveAll(dir))
	})
	l.daemon = Serve(t, append(l.Env(), "lxd", "--group", "root")...)
	t.Cleanup(func() {
		// A test may have stopped the daemon itself.
		_ = Command(context.WithoutCancel(t.Context()), append(l.Env(), "timeout", "30", "lxc", "stop", "--all", "--force")...).Run()
	})
	Run(t, append(l.Env(), "lxd", "waitready", "--timeout", "60")...)
	return l
}

// Env points a program at the daemon.
func (l *LXD) Env() []string {
	return []string{"LXD_DIR=" + l.Dir, "LXD_CONF=" + filepath.Join(l.Dir, "client")}
}

// LXC runs the lxc client, which must succeed.
func (l *LXD) LXC(args ...string) string {
	l.t.Helper()
	return Run(l.t, slices.Concat(l.Env(), []string{"lxc"}, args)...)
}

// Init adds a pool, and a root disk on it to the default profile.
func (l *LXD) Init() *LXD {
	l.t.Helper()
	l.LXC("storage", "create", "default", "dir")
	l.LXC("profile", "device", "add", "default", "root", "disk", "path=/", "pool=default")
	return l
}
