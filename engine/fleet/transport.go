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
	"sync"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// session is the bootstrap script, running on a host.
type session struct {
	// journal is that of its hello.
	journal string
	wire
	// hangUp closes the host's input, waits a little for its end, and gives what it or the transport has complained of.
	hangUp func() string
	// facts are those that the host has told.
	facts map[string]toldFact
}

const farewell = 3 * time.Second

// maxComplaint is how much of the end of a transport's standard error is kept.
const maxComplaint = 4 << 10

func newSession(fromHost io.Reader, toHost io.Writer, hangUp func() string) *session {
	return &session{
		wire:   wire{in: bufio.NewReaderSize(fromHost, 16<<10), out: toHost},
		hangUp: sync.OnceValue(hangUp),
		facts:  map[string]toldFact{},
	}
}

func (c *controller) dial(ctx context.Context, h *Host) (*session, error) {
	if h.Instance != "" {
		return c.dialLXD(ctx, h)
	}
	cmd := c.shellOn(h)
	stderr := &proc.Tail{Limit: maxComplaint}
	cmd.Stderr = stderr
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	hangUp := func() string {
		timer := time.AfterFunc(farewell, func() { _ = cmd.Process.Kill() })
		defer timer.Stop()
		// What has gone wrong is in its own words.
		_ = stdin.Close()
		_ = cmd.Wait()
		return h.scrub(withoutRoutine(string(stderr.Bytes())))
	}
	return newSession(stdout, stdin, hangUp), nil
}

// shellOn is the command that runs the bootstrap script on an ssh host, or on this machine.
func (c *controller) shellOn(h *Host) *exec.Cmd {
	script := "sh -c '" + bootstrap + "'"
	if h.Sudo || c.Sudo {
		script = "sudo -n -H -- " + script
	}
	cmd := exec.Command("/bin/sh", "-c", script)
	if !h.Local {
		cmd = exec.Command("ssh", append(c.sshOptions(h), "--", h.Address, script)...)
	}
	cmd.SysProcAttr = proc.Detached()
	cmd.WaitDelay = 100 * time.Millisecond
	// The ssh of a jump host does not get our options.
	cmd.Env = append(slices.Clip(c.sshEnv), "SSH_ASKPASS_REQUIRE=never")
	return cmd
}

// sshOptions leaves the user's configuration in force, except that nothing may prompt and no host key goes unchecked.
func (c *controller) sshOptions(h *Host) []string {
	args := []string{
		"-T",
		"-oBatchMode=yes",
		"-oStrictHostKeyChecking=yes",
		"-oConnectTimeout=15",
		"-oServerAliveInterval=5",
		"-oServerAliveCountMax=4",
		"-oRemoteCommand=none",
		// Below this level, newer versions do not say that a connection ended before the server's greeting.
		"-oLogLevel=VERBOSE",
	}
	// ssh takes the first value that it gets for an option.
	args = append(args, h.FirstOptions...)
	for _, option := range [][2]string{{"-F", c.SSHConfig}, {"-l", h.User}, {"-p", h.Port}, {"-i", h.Key}} {
		if option[1] != "" {
			args = append(args, option[:]...)
		}
	}
	return append(args, h.LastOptions...)
}

// withoutRoutine drops what a verbose ssh says of a connection that works.
func withoutRoutine(log string) string {
	routine := []string{"Authenticated ", "Transferred: ", "Bytes per second: "}
	var kept strings.Builder
	for line := range strings.Lines(log) {
		if !slices.ContainsFunc(routine, func(start string) bool { return strings.HasPrefix(line, start) }) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// remedies pairs the usual complaints of ssh, sudo and the shell with what to do about them.
var remedies = []struct{ complaint, remedy string }{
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
	for _, known := range remedies {
		if strings.Contains(complaint, known.complaint) {
			complaint += " (" + known.remedy + ")"
			break
		}
	}
	if errors.Is(err, errLost) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.EPIPE) {
		return errors.New(complaint)
	}
	return fmt.Errorf("%w: %s", err, complaint)
}
