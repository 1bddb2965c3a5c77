package roletest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

const (
	bootLimit    = 5 * time.Minute
	addressLimit = 30 * time.Second
)

// askSystemd prints how far systemd has come, or nothing if the instance has another init. It looks at /sbin/init,
// since just after the start systemd has left no other trace.
const askSystemd = `case $(readlink -f /sbin/init) in */systemd) echo "systemd: $(systemctl is-system-running 2>&1)";; esac`

// poll asks ever less often until the answer is nil. When the time is up, it gives the last answer.
func poll(ctx context.Context, limit time.Duration, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last error
	for pause := 50 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		err := ask(ctx)
		if err == nil || errors.Is(err, errWillNotBoot) {
			return err
		}
		if ctx.Err() == nil {
			last = err
			progress.Report(ctx, err.Error())
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("after %s, %w", limit, cmp.Or(last, err))
		case <-time.After(pause):
		}
	}
}

var errWillNotBoot = errors.New("the instance does not boot")

// booted gives nil once an instance runs programs, and systemd, if it has that, has started all that it will.
func (l *lab) booted(ctx context.Context, name string) error {
	const notFound = 127
	printed := proc.Tail{Limit: 1 << 10}
	code, err := l.server.Exec(ctx, name, lxdconn.Command{Argv: []string{"/bin/sh", "-c", askSystemd}, Stdout: &printed})
	if err != nil {
		return cmp.Or(l.requireRunning(ctx, name), err)
	}
	if code == notFound {
		return fmt.Errorf("%w far enough: it has no /bin/sh", errWillNotBoot)
	}
	if code != 0 {
		return fmt.Errorf("its shell exits with %d", code)
	}
	answer := strings.TrimSpace(string(printed.Bytes()))
	switch answer {
	// Few images start every unit in a container, so a degraded one counts.
	case "", "systemd: running", "systemd: degraded":
		return nil
	case "systemd: maintenance":
		return fmt.Errorf("%w: systemd is in its emergency mode", errWillNotBoot)
	}
	return fmt.Errorf("it is still booting (%s)", answer)
}

// requireRunning fails if an instance has stopped by itself.
func (l *lab) requireRunning(ctx context.Context, name string) error {
	var instance api.Instance
	if _, err := l.server.Get(ctx, "instances/"+name, &instance); err != nil {
		return err
	}
	if instance.Status == api.Stopped.String() {
		return fmt.Errorf("%w: it has stopped again; with --keep, `%s console --show-log` tells why", errWillNotBoot, l.server.Product().Client)
	}
	return nil
}

// waitForAddress returns at once for an instance that has no nic.
func (l *lab) waitForAddress(ctx context.Context, name string) error {
	var instance api.Instance
	if _, err := l.server.Get(ctx, "instances/"+name, &instance); err != nil {
		return err
	}
	hasNIC := false
	needsIPv4 := false
	for _, device := range instance.ExpandedDevices {
		if device["type"] == "nic" {
			hasNIC = true
			needsIPv4 = needsIPv4 || l.offersIPv4(ctx, cmp.Or(device["network"], device["parent"]))
		}
	}
	if !hasNIC {
		return nil
	}
	return poll(ctx, addressLimit, func(ctx context.Context) error { return l.requireAddress(ctx, name, needsIPv4) })
}

// offersIPv4 reports whether a network is known to hand out such addresses. They tend to come later than those of IPv6.
func (l *lab) offersIPv4(ctx context.Context, name string) bool {
	var network api.Network
	if _, err := l.server.Get(ctx, "networks/"+url.PathEscape(name), &network); err != nil {
		return false
	}
	hasRange := cmp.Or(network.Config["ipv4.address"], "none") != "none"
	return hasRange && !shared.IsFalse(network.Config["ipv4.dhcp"])
}

func (l *lab) requireAddress(ctx context.Context, name string, needsIPv4 bool) error {
	var state api.InstanceState
	if _, err := l.server.Get(ctx, "instances/"+name+"/state", &state); err != nil {
		return err
	}
	for _, network := range state.Network {
		for _, address := range network.Addresses {
			suits := address.Family == "inet" || !needsIPv4
			if suits && address.Scope == "global" {
				return nil
			}
		}
	}
	if needsIPv4 {
		return errors.New("it has no IPv4 address")
	}
	return errors.New("it has no address")
}
