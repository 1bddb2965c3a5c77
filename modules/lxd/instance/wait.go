package instance

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

const defaultWaitTimeout = 5 * time.Minute

// waitUntilReady waits until an instance that has been started meets each condition of `wait_for`.
func (t timeouts) waitUntilReady(ctx context.Context, client project.Client, name string) error {
	limit := cmp.Or(time.Duration(t.WaitTimeout), defaultWaitTimeout)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, condition := range t.WaitFor {
		progress.Report(ctx, "waiting for "+condition)
		err := waitFor(limited, client, name, condition)
		switch {
		case err == nil:
			continue
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case limited.Err() != nil:
			return modules.Fail("wait_for", "%s started, but the wait for %s ran out after %s; look inside it, or allow longer with `wait_timeout`",
				name, condition, limit)
		}
		return fmt.Errorf("while waiting for %s: %w", condition, err)
	}
	return nil
}

// waitFor asks ever less often until a condition holds, or ctx ends.
func waitFor(ctx context.Context, client project.Client, name, condition string) error {
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		met, err := meets(ctx, client, name, condition)
		if met || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// meets reports whether a condition holds now. It fails if the condition never can.
func meets(ctx context.Context, client project.Client, name, condition string) (bool, error) {
	state, err := readState(ctx, client, name)
	if err != nil {
		return false, err
	}
	hasIPv4 := globalAddress(state, ipv4Family) != ""
	hasIPv6 := globalAddress(state, ipv6Family) != ""
	switch condition {
	case "address":
		return hasIPv4 || hasIPv6, nil
	case "ipv4":
		return hasIPv4, nil
	case "ipv6":
		return hasIPv6, nil
	}
	server, err := client.Open(ctx)
	if err != nil {
		return false, err
	}
	if condition == "cloud-init" {
		return cloudInitIsDone(ctx, server, name)
	}
	return runsPrograms(ctx, server, name), nil
}

// runsPrograms is false until a virtual machine's agent is up.
func runsPrograms(ctx context.Context, server *lxdconn.Server, name string) bool {
	_, err := server.Exec(ctx, name, lxdconn.Command{Argv: []string{"/bin/sh", "-c", ":"}})
	return err == nil
}

func cloudInitIsDone(ctx context.Context, server *lxdconn.Server, name string) (bool, error) {
	const onlyWarnings = 2
	const notFound = 127
	printed := proc.Tail{Limit: 64 << 10}
	code, err := server.Exec(ctx, name, lxdconn.Command{Argv: []string{"cloud-init", "status", "--wait"}, Stdout: &printed})
	switch {
	case err != nil:
		return false, nil //nolint:nilerr // a virtual machine's agent is not up yet
	case code == 0 || code == onlyWarnings:
		return true, nil
	case code == notFound:
		return false, modules.Fail("wait_for", "%s has no cloud-init; use an image that has", name)
	}
	return false, &modules.Failure{
		Field:   "wait_for",
		Message: fmt.Sprintf("cloud-init failed in %s, with the exit code %d", name, code),
		Output:  strings.TrimLeft(string(printed.Bytes()), ".\n"),
	}
}
