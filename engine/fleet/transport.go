package fleet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// session is the bootstrap script, running on a host.
type session struct {
	wire
	// hangUp closes the host's input, waits a little for its end, and gives what it or the transport has complained of.
	hangUp func() string
}

const farewell = 3 * time.Second

func (p *Push) dial(ctx context.Context, h *Host) (*session, error) {
	if h.Instance != "" {
		return p.dialLXD(ctx, h)
	}
	script := "sh -c '" + bootstrap + "'"
	if h.Sudo || p.Sudo {
		script = "sudo -n -H -- " + script
	}
	cmd := exec.Command("ssh", append(p.sshOptions(h), "--", h.Address, script)...)
	stderr := &proc.Tail{Limit: 4 << 10}
	cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay, cmd.Env = stderr, proc.Detached(), 100*time.Millisecond, p.SSHEnv
	// The ssh of a jump host does not get the options above.
	cmd.Env = append(cmd.Environ(), "SSH_ASKPASS_REQUIRE=never")
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut, cmd.Start()); err != nil {
		return nil, err
	}
	return &session{wire{in: bufio.NewReaderSize(stdout, 16<<10), out: stdin}, func() string {
		defer time.AfterFunc(farewell, func() { _ = cmd.Process.Kill() }).Stop()
		_, _ = stdin.Close(), cmd.Wait() // what went wrong is in its own words
		return withoutRoutine(string(stderr.Bytes()))
	}}, nil
}

// sshOptions leaves the user's configuration in force, except that nothing may prompt and no host key goes unchecked.
func (p *Push) sshOptions(h *Host) []string {
	args := []string{"-T", "-oBatchMode=yes", "-oStrictHostKeyChecking=yes", "-oConnectTimeout=15", "-oServerAliveInterval=5", "-oServerAliveCountMax=4", "-oRemoteCommand=none"}
	// Below this level, newer versions do not say that a connection ended before the server's greeting.
	args = append(args, "-oLogLevel=VERBOSE")
	for _, option := range [][2]string{{"-F", p.SSHConfig}, {"-l", h.User}, {"-p", h.Port}, {"-i", h.Key}} {
		if option[1] != "" {
			args = append(args, option[:]...)
		}
	}
	return args
}

// withoutRoutine drops what a verbose ssh says of a connection that works.
func withoutRoutine(log string) string {
	var kept strings.Builder
	for line := range strings.Lines(log) {
		routine := slices.ContainsFunc([]string{"Authenticated ", "Transferred: ", "Bytes per second: "}, func(start string) bool { return strings.HasPrefix(line, start) })
		if !routine {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func (p *Push) dialLXD(ctx context.Context, h *Host) (*session, error) {
	server, err := p.lxdServer(ctx, h.Connection)
	if err != nil {
		return nil, err
	}
	if h.Project != "" {
		server = server.In(h.Project)
	}
	hostIn, stdin := io.Pipe()
	stdout, hostOut := io.Pipe()
	stderr, ended := &proc.Tail{Limit: 4 << 10}, make(chan error, 1)
	// An interrupt reaches the host as a message, so the connection must outlast it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		_, err := server.Exec(ctx, h.Instance, lxdconn.Command{Argv: []string{"/bin/sh", "-c", bootstrap}, Stdin: hostIn, Stdout: hostOut, Stderr: stderr})
		_, _ = hostOut.Close(), hostIn.Close() // a pipe always closes
		ended <- err
	}()
	return &session{wire{in: bufio.NewReaderSize(stdout, 16<<10), out: stdin}, func() string {
		defer cancel()
		defer time.AfterFunc(farewell, cancel).Stop()
		_, _ = stdin.Close(), stdout.Close()
		if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
			return err.Error()
		}
		return string(stderr.Bytes())
	}}, nil
}

// lxdServer connects to a server, once.
func (p *Push) lxdServer(ctx context.Context, connection string) (*lxdconn.Server, error) {
	return p.servers.Get(ctx, connection, func() (*lxdconn.Server, error) {
		raw, err := p.LXDConnection(connection)
		if err != nil {
			return nil, err
		}
		spec, err := lxdconn.Parse(raw)
		if err != nil {
			return nil, err
		}
		return lxdconn.Connect(ctx, spec)
	})
}

// remedies pairs the usual complaints of ssh, sudo and the shell with what to do about them.
var remedies = [][2]string{
	{"Host key verification failed", "check the host's key, and put it in known_hosts"},
	{"Permission denied (", "nothing prompts, so that user needs a key that is in the agent or has no passphrase"},
	{"a password is required", "nothing prompts, so sudo needs NOPASSWD for this user"},
	{"interactive authentication is required", "nothing prompts, so sudo needs NOPASSWD for this user"},
	{"you must have a tty", "trueup uses no terminal, so sudoers needs `Defaults:USER !requiretty`"},
	{"sudo: command not found", "install sudo there, or log in as root without it"},
	{"sudo: not found", "install sudo there, or log in as root without it"},
	{"/trueup: Permission denied", "its file system may be mounted noexec; allow programs there, or set TRUEUP_CACHE_DIR on the host"},
}

// explain adds a transport's own last words to an error, and the remedy where there is a usual one.
func explain(err error, complaint string) error {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(complaint, "\r", "")), "\n")
	complaint = strings.Join(lines[max(0, len(lines)-3):], "; ")
	if complaint == "" {
		return err
	}
	if i := slices.IndexFunc(remedies, func(r [2]string) bool { return strings.Contains(complaint, r[0]) }); i >= 0 {
		complaint += " (" + remedies[i][1] + ")"
	}
	if errors.Is(err, errLost) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.EPIPE) {
		return errors.New(complaint)
	}
	return fmt.Errorf("%w: %s", err, complaint)
}
