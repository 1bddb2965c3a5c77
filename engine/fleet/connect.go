package fleet

import (
	"context"
	"errors"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// An sshd with more logins under way than its MaxStartups, 10 by default, drops new connections before its greeting.
// That is the only failure that is tried again: the server has seen no key, and has run nothing.
const (
	maxConnections = 10
	// maxRetrying is how many hosts try again at a time, which is fewer than such a server takes.
	maxRetrying = 8

	firstPause, longestPause = 250 * time.Millisecond, 2 * time.Second
	// loginLimit is how long a host may take to say its first word.
	loginLimit = 10 * time.Minute
)

// logins is what a run has learnt from connecting to its hosts.
type logins struct {
	// retrying has an entry for each host that is trying again.
	retrying chan struct{}
	// proxies holds each host's jump hosts or proxy command, by its name.
	proxies parallel.Memo[string]

	mu sync.Mutex
	// underWay has a channel for each host's first connection, which is closed once that has succeeded or failed.
	underWay []chan struct{}
	admitted []*Host
}

// connect gives a session in which the host has begun to speak.
func (c *controller) connect(ctx context.Context, h *Host) (*session, error) {
	settled := c.logins.begin()
	s, complaint, err := c.connectOnce(ctx, h)
	close(settled)
	pause := firstPause
	for range maxConnections - 1 {
		if !errors.Is(err, errLost) || !c.wasDropped(ctx, h, complaint) {
			break
		}
		progress.Report(ctx, "connecting again")
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		pause = min(2*pause, longestPause)
		c.logins.retrying <- struct{}{}
		s, complaint, err = c.connectOnce(ctx, h)
		<-c.logins.retrying
	}
	if err != nil {
		return nil, explain(err, complaint)
	}
	return s, nil
}

// connectOnce waits for the host's first byte. If none comes it also gives the transport's complaint.
func (c *controller) connectOnce(ctx context.Context, h *Host) (_ *session, complaint string, err error) {
	if ctx.Err() != nil {
		return nil, "", context.Cause(ctx)
	}
	s, err := c.dial(ctx, h)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, loginLimit)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { s.hangUp() })
	_, err = s.in.Peek(1)
	if !keep() {
		return nil, s.hangUp(), context.Cause(ctx)
	}
	if err != nil {
		return nil, s.hangUp(), errLost
	}
	c.logins.admit(h)
	return s, "", nil
}

func (l *logins) begin() chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	settled := make(chan struct{})
	l.underWay = append(l.underWay, settled)
	return settled
}

func (l *logins) admit(h *Host) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.admitted = append(l.admitted, h)
}

// admittedHosts waits for the first connections that are under way, and gives the hosts that have let us in.
func (l *logins) admittedHosts(ctx context.Context) []*Host {
	l.mu.Lock()
	underWay := l.underWay
	l.mu.Unlock()
	for _, settled := range underWay {
		select {
		case <-settled:
		case <-ctx.Done():
			return nil
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.admitted
}

// noGreeting starts what ssh says of a connection that ended before the server's greeting.
const noGreeting = "kex_exchange_identification: "

// finalComplaints show that a server on the way has refused us, or is not there. The connection then ends before the greeting too.
var finalComplaints = []string{
	"Permission denied", "Host key verification failed", "Received disconnect", "Unable to negotiate",
	"open failed", "Could not resolve", "connect to host",
}

// wasDropped reports whether a connection is known to have been dropped before anybody refused a login or a host key.
func (c *controller) wasDropped(ctx context.Context, h *Host, complaint string) bool {
	final := slices.ContainsFunc(finalComplaints, func(words string) bool { return strings.Contains(complaint, words) })
	if final || !strings.Contains(complaint, noGreeting) {
		return false
	}
	// Only the ssh that holds the socket can name an address. One behind a proxy says UNKNOWN.
	byAddress := regexp.MustCompile(noGreeting + `.*\n.*Connection (closed by|reset by|to) [0-9a-f:]`)
	if byAddress.MatchString(complaint) {
		return true
	}
	// A proxy may keep quiet about a refusal. It has made none if another host was reached through it.
	proxy := c.proxyOf(ctx, h)
	if proxy == "" {
		return false
	}
	return slices.ContainsFunc(c.logins.admittedHosts(ctx), func(other *Host) bool { return c.proxyOf(ctx, other) == proxy })
}

// proxyOf gives the line of ssh's configuration that names a host's jump hosts or proxy command, or "".
func (c *controller) proxyOf(ctx context.Context, h *Host) string {
	if h.Instance != "" || h.Local {
		return ""
	}
	proxy, _ := c.logins.proxies.Get(ctx, h.Name, func() (string, error) { // what ssh cannot tell is no proxy
		cmd := exec.CommandContext(ctx, "ssh", append(c.sshOptions(h), "-G", "--", h.Address)...)
		cmd.Env = c.sshEnv
		settings, err := cmd.Output()
		return regexp.MustCompile(`(?m)^proxy(jump|command) .*`).FindString(string(settings)), err
	})
	return proxy
}
