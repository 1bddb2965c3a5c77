package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// LXD is an LXD or Incus daemon of the test's own.
type LXD struct {
	t testing.TB
	// Product is "lxd" or "incus".
	Product string
	// Dir is its LXD_DIR or INCUS_DIR.
	Dir    string
	daemon *exec.Cmd
}

// DefaultProduct is that of a test which names none: LXD, unless SERVER is "incus".
func DefaultProduct() string { return cmp.Or(os.Getenv("SERVER"), "lxd") }

// StartLXD starts a daemon that has never been initialised. It and its instances end with the test.
func StartLXD(t testing.TB) *LXD {
	t.Helper()
	return StartProduct(t, DefaultProduct())
}

// StartProduct is StartLXD for "lxd" or "incus".
func StartProduct(t testing.TB, product string) *LXD {
	t.Helper()
	RequireIsolation(t)
	Must(t, remountSys())
	Must(t, hideOwnDaemons())
	// The path must be short enough for a socket, and open to the instances' users.
	dir, err := os.MkdirTemp("/tmp", "lxd") //nolint:usetesting // see above
	Must(t, err)
	Must(t, os.Chmod(dir, 0o711))
	l := &LXD{t: t, Product: product, Dir: dir}
	t.Cleanup(func() {
		for _, mount := range []string{"shmounts", "devlxd", "guestapi"} {
			_ = syscall.Unmount(filepath.Join(dir, mount), syscall.MNT_DETACH) // the daemon may have done so
		}
		Must(t, os.RemoveAll(dir))
	})
	l.daemon = Serve(t, append(l.Env(), l.either("lxd", "incusd"), "--group", "root")...)
	t.Cleanup(l.removeBridges)
	t.Cleanup(l.stopInstances)
	Run(t, l.admin("waitready", "--timeout", "60")...)
	return l
}

// IsIncus reports whether the daemon is Incus.
func (l *LXD) IsIncus() bool { return l.Product == "incus" }

func (l *LXD) either(forLXD, forIncus string) string {
	if l.IsIncus() {
		return forIncus
	}
	return forLXD
}

// Client is the name of the daemon's command-line program.
func (l *LXD) Client() string { return l.either("lxc", "incus") }

// ClientArgv is the command line that runs the client, for arguments as lxc takes them. It suits Run and Command.
func (l *LXD) ClientArgv(args ...string) []string {
	for forLXC, forIncus := range renamedCommands {
		words := strings.Fields(forLXC)
		matches := len(args) >= len(words) && slices.Equal(args[:len(words)], words)
		if matches && l.IsIncus() {
			args = append(strings.Fields(forIncus), args[len(words):]...)
			break
		}
	}
	return slices.Concat(l.Env(), []string{l.Client()}, args)
}

// renamedCommands gives the words of incus for those of lxc.
var renamedCommands = map[string]string{
	"snapshot":                "snapshot create",
	"restore":                 "snapshot restore",
	"storage volume snapshot": "storage volume snapshot create",
	"config trust add":        "config trust add-certificate",
}

// Token gives a trust token for a client of some name.
func (l *LXD) Token(name string) string {
	l.t.Helper()
	command := strings.Fields(l.either("lxc config trust add --quiet --name", "incus config trust add --quiet"))
	words := strings.Fields(Run(l.t, slices.Concat(l.Env(), command, []string{name})...))
	return words[len(words)-1]
}

func (l *LXD) admin(args ...string) []string {
	return slices.Concat(l.Env(), strings.Fields(l.either("lxd", "incus admin")), args)
}

func (l *LXD) stopInstances() {
	// A test may have stopped the daemon itself.
	const script = `for project in $($0 list --all-projects -f csv -c es | grep -v STOPPED | cut -d, -f1 | sort -u); do $0 stop --all --force --project "$project"; done`
	_ = Command(context.WithoutCancel(l.t.Context()), append(l.Env(), "timeout", "30", "sh", "-c", script, l.Client())...).Run()
}

// removeBridges frees the addresses for the next test, since a bridge and its dnsmasq outlive the daemon.
func (l *LXD) removeBridges() {
	const script = `cd "$0/networks" && for name in *; do kill -9 $(sed -n 's/^pid: //p' "$name/dnsmasq.pid"); ip link delete "$name"; done`
	_ = Command(context.WithoutCancel(l.t.Context()), "sh", "-c", script, l.Dir).Run() // there may be none
}

// remountSys gives the test's mount namespace a /sys that shows its own network interfaces, since LXD looks for its bridges there.
var remountSys = sync.OnceValue(func() error {
	const script = `new=$(mktemp -d) && mount -t sysfs sysfs "$new" && mount --rbind /sys/fs/cgroup "$new/fs/cgroup" && mount --move "$new" /sys && rmdir "$new"`
	out, err := exec.Command("sh", "-c", script).CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot mount /sys: %w: %s", err, out)
	}
	return nil
})

// hideOwnDaemons covers this machine's own LXD and Incus in the test's mount namespace, so that no search for a socket ends there.
var hideOwnDaemons = sync.OnceValue(func() error {
	for _, dir := range []string{"/var/lib/lxd", "/var/snap/lxd", "/var/lib/incus", "/run/incus"} {
		err := syscall.Mount("none", dir, "tmpfs", 0, "")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot hide %s: %w", dir, err)
		}
	}
	return nil
})

// Env points a program at the daemon.
func (l *LXD) Env() []string {
	prefix := strings.ToUpper(l.Product)
	return []string{prefix + "_DIR=" + l.Dir, prefix + "_CONF=" + filepath.Join(l.Dir, "client")}
}

// LXC runs the lxc or the incus client, which must succeed.
func (l *LXD) LXC(args ...string) string {
	l.t.Helper()
	return Run(l.t, l.ClientArgv(args...)...)
}

// Init adds a pool, and a root disk on it to the default profile.
func (l *LXD) Init() *LXD {
	l.t.Helper()
	l.LXC("storage", "create", "default", "dir")
	l.LXC("profile", "device", "add", "default", "root", "disk", "path=/", "pool=default")
	return l
}

// Socket is the path of the daemon's socket.
func (l *LXD) Socket() string { return filepath.Join(l.Dir, "unix.socket") }

// WithBusybox imports a tiny image, under the alias busybox.
func (l *LXD) WithBusybox() *LXD {
	l.t.Helper()
	l.LXC("image", "import", BusyboxImage(l.t, "1").Whole, "--alias", "busybox")
	return l
}

// Listen opens the daemon to TLS on loopback, and gives the address.
func (l *LXD) Listen() string {
	l.t.Helper()
	address := FreeAddress(l.t)
	l.LXC("config", "set", "core.https_address", address)
	return address
}

// StartLXDCluster starts a cluster with no pools or networks, whose members are named m1, m2 and so on.
func StartLXDCluster(t testing.TB, size int) []*LXD {
	t.Helper()
	members := []*LXD{StartLXD(t)}
	members[0].Listen()
	members[0].LXC("cluster", "enable", "m1")
	for i := 2; i <= size; i++ {
		member := StartLXD(t)
		token := strings.Fields(members[0].LXC("cluster", "add", "--quiet", fmt.Sprint("m", i)))
		join := Command(t.Context(), member.admin("init", "--preseed")...)
		join.Stdin = strings.NewReader(fmt.Sprintf("cluster: {enabled: true, server_address: %q, cluster_token: %q}", FreeAddress(t), token[len(token)-1]))
		out, err := join.CombinedOutput()
		if err != nil {
			t.Fatalf("m%d cannot join: %v\n%s", i, err, out)
		}
		members = append(members, member)
	}
	t.Cleanup(func() {
		// The last members to shut down would wait for a quorum that is gone.
		members[0].stopInstances()
		for _, member := range members {
			Must(t, member.daemon.Process.Kill())
		}
	})
	return members
}
