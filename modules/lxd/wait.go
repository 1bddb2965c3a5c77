package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// errNotYet is a condition that may still come to hold.
var errNotYet = errors.New("not yet")

// await waits until an instance that has been started meets each condition.
func (p patience) await(ctx context.Context, at site, name string) error {
	limit := cmp.Or(time.Duration(p.WaitTimeout), 5*time.Minute)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, condition := range p.WaitFor {
		progress.Report(ctx, "waiting for "+condition)
		for pause := 25 * time.Millisecond; ; pause = min(2*pause, time.Second) {
			err := at.probe(limited, name, condition)
			if err == nil {
				break
			}
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case limited.Err() != nil:
				return modules.Fail("wait_for", "%s started, but the wait for %s ran out after %s; look inside it, or allow longer with `wait_timeout`", name, condition, limit)
			case !errors.Is(err, errNotYet):
				return fmt.Errorf("while waiting for %s: %w", condition, err)
			}
			select {
			case <-limited.Done():
			case <-time.After(pause):
			}
		}
	}
	return nil
}

func (at site) probe(ctx context.Context, name, condition string) error {
	state, err := at.state(ctx, name)
	if err != nil {
		return err
	}
	v4, v6 := address(state, "inet"), address(state, "inet6")
	if found, isAddress := map[string]string{"address": v4 + v6, "ipv4": v4, "ipv6": v6}[condition]; isAddress && found == "" {
		return errNotYet
	} else if isAddress {
		return nil
	}
	server, err := at.open(ctx)
	if err != nil {
		return err
	}
	argv := map[string][]string{"exec": {"/bin/sh", "-c", ":"}, "cloud-init": {"cloud-init", "status", "--wait"}}[condition]
	printed := proc.Tail{Limit: 64 << 10}
	switch code, err := server.Exec(ctx, name, lxdconn.Command{Argv: argv, Stdout: &printed}); {
	case err != nil: // a virtual machine's agent is not up yet
		return errNotYet
	case condition == "exec" || code == 0 || code == 2: // cloud-init exits with 2 if it has only warnings
		return nil
	case code == 127:
		return modules.Fail("wait_for", "%s has no cloud-init; use an image that has", name)
	default:
		return &modules.Failure{Field: "wait_for", Message: fmt.Sprintf("cloud-init failed in %s, with the exit code %d", name, code), Output: strings.TrimLeft(string(printed.Bytes()), ".\n")}
	}
}
