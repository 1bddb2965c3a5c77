package apt

import (
	"errors"
	"io/fs"
	"os"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// A package's scripts ask policy-rc.d whether they may start a service. Ours forbids that only where noStartVariable
// is set, and otherwise leaves the answer to the one that it replaces. So it does no harm if a kill leaves it behind.
const (
	policyPath      = "/usr/sbin/policy-rc.d"
	savedPolicyPath = policyPath + ".trueup-saved"
	noStartVariable = "TRUEUP_NO_START"

	policyScript = `#!/bin/sh
# Written by trueup for the time of an install with no_start.
[ -z "$` + noStartVariable + `" ] || exit 101
[ ! -x ` + savedPolicyPath + ` ] || exec ` + savedPolicyPath + ` "$@"
`
)

func (m *Manager) policyIsOurs() bool {
	data, err := m.system.ReadFile(policyPath)
	return err == nil && string(data) == policyScript
}

// forbidStarts puts our policy in place, and keeps the system's own beside it.
func (m *Manager) forbidStarts() error {
	if m.policyIsOurs() {
		return nil
	}
	policy := m.system.Path(policyPath)
	saved := m.system.Path(savedPolicyPath)
	if err := tool.IgnoreNotExist(os.Remove(saved)); err != nil {
		return err
	}
	if err := tool.IgnoreNotExist(os.Link(policy, saved)); err != nil {
		return err
	}
	return durable.WriteFile(policy, 0o755, []byte(policyScript))
}

// restorePolicy undoes forbidStarts, if that is in force.
func (m *Manager) restorePolicy() error {
	if !m.policyIsOurs() {
		return nil
	}
	policy := m.system.Path(policyPath)
	err := os.Rename(m.system.Path(savedPolicyPath), policy)
	if errors.Is(err, fs.ErrNotExist) {
		return os.Remove(policy)
	}
	return err
}
