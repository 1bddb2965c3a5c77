package lxd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

func (at site) state(ctx context.Context, name string) (*api.InstanceState, error) {
	state := &api.InstanceState{}
	_, err := at.get(ctx, instances.path(name)+"/state", state)
	return state, err
}

// address gives an instance's first global address of a family. The interfaces that LXD gave it come before any that it made itself.
func address(state *api.InstanceState, family string) string {
	names := slices.Sorted(maps.Keys(state.Network))
	for _, own := range []bool{false, true} {
		for _, name := range names {
			network := state.Network[name]
			for _, a := range network.Addresses {
				if a.Family == family && a.Scope == "global" && (own || network.HostName != "") {
					return a.Address
				}
			}
		}
	}
	return ""
}

// outputs costs a request only if an address or the usage is wanted.
func (at site) outputs(ctx context.Context, live *object) (modules.Outputs, error) {
	outputs := modules.Outputs{"status": modules.JSON(statusOf(live)), "location": modules.JSON(live.member())}
	if !slices.ContainsFunc([]string{"ipv4", "ipv6", "usage"}, at.Wants) {
		return outputs, nil
	}
	state, err := at.state(ctx, live.Name)
	var usage struct {
		Memory  int64 `json:"memory"`
		Disk    int64 `json:"disk"`
		Network struct {
			Received uint64 `json:"received"`
			Sent     uint64 `json:"sent"`
		} `json:"network"`
	}
	usage.Memory = state.Memory.Usage
	for _, disk := range state.Disk {
		usage.Disk += max(disk.Usage, 0)
	}
	for _, network := range state.Network {
		if network.Type != "loopback" {
			usage.Network.Received += network.Counters.BytesReceived
			usage.Network.Sent += network.Counters.BytesSent
		}
	}
	outputs["ipv4"], outputs["ipv6"], outputs["usage"] = modules.JSON(address(state, "inet")), modules.JSON(address(state, "inet6")), modules.JSON(usage)
	return outputs, err
}

func (s *instanceSpec) await(ctx context.Context, at site) error {
	return at.await(ctx, s.Name, s.WaitFor, s.WaitTimeout)
}

// errNotYet is a condition that may still come to hold.
var errNotYet = errors.New("not yet")

// await waits until an instance that has been started meets each condition.
func (at site) await(ctx context.Context, name string, conditions []string, timeout modules.Duration) error {
	limit := cmp.Or(time.Duration(timeout), 5*time.Minute)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, condition := range conditions {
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
	var printed bytes.Buffer
	switch code, err := server.Exec(ctx, name, lxdconn.Command{Argv: argv, Stdout: &printed}); {
	case err != nil: // a virtual machine's agent is not up yet
		return errNotYet
	case condition == "exec" || code == 0 || code == 2: // cloud-init exits with 2 if it has only warnings
		return nil
	case code == 127:
		return modules.Fail("wait_for", "%s has no cloud-init; use an image that has", name)
	default:
		return &modules.Failure{Field: "wait_for", Message: fmt.Sprintf("cloud-init failed in %s, with the exit code %d", name, code), Output: strings.TrimLeft(printed.String(), ".\n")}
	}
}
