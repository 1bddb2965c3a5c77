package instance

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestChangesThatNeedARestart(t *testing.T) {
	const (
		vm     = project.VirtualMachine
		folder = `{"devices": {"d": {"type": "disk", "path": "/d"}}}`
	)
	memory := func(size string) string { return `{"config": {"limits.memory": "` + size + `"}}` }
	for _, c := range []struct{ instanceType, version, from, to, want string }{
		{project.Container, "5.0.2", `{}`, `{"config": {"limits.cpu": "2", "raw.idmap": "both 1 1", "security.privileged": "0"}}`, "config.raw.idmap"},
		{project.Container, "5.0.2", memory("1GiB"), memory("2GiB"), ""},
		{project.Container, "5.0.2", `{}`, `{"devices": {"n": {"nictype": "ipvlan"}}}`, "devices.n.nictype"},
		{project.Container, "5.0.2", `{}`, folder, ""},
		{vm, "6.1", `{}`, `{"config": {"limits.cpu": "2", "security.devlxd": "false", "user.a": "b"}}`, "config.limits.cpu"},
		{vm, "6.1", `{}`, `{"config": {"security.protection.delete": "true"}}`, "config.security.protection.delete"},
		{vm, "6.1", `{}`, `{"devices": {"t": {"type": "tpm"}, "n": {"type": "nic"}}}`, "devices.t.type"},
		{vm, "6.1", memory("1GiB"), memory("1025MiB"), "config.limits.memory"},
		{vm, "6.1", memory("1GiB"), memory("1GB"), ""},
		{vm, "6.1", `{}`, memory("2GiB"), "config.limits.memory"},
		{vm, "6.1", `{}`, memory("512MiB"), ""},
		{vm, "6.1", memory("4GiB"), `{}`, "config.limits.memory"},
		{vm, "6.1", memory("1024MiB"), `{}`, ""},
		{vm, "6.1", memory("50%"), memory("9%"), ""},
		{vm, "6.1", memory("9%"), memory("50%"), "config.limits.memory"},
		{vm, "6.1", memory("1GiB"), memory("50%"), "config.limits.memory"},
		{vm, "6.1", `{"config": {"limits.memory.hugepages": "true"}}`, `{"config": {"limits.memory.hugepages": "true", "limits.memory": "1MiB"}}`, "config.limits.memory"},
		{vm, "5.0.2", `{}`, `{"config": {"security.nesting": "true"}}`, "config.security.nesting"},
		{vm, "5.0.3", `{}`, `{"config": {"security.nesting": "true"}}`, ""},
		{vm, "5.0.9", folder, `{}`, "devices.d.path devices.d.type"},
		{vm, "5.0.9", folder, `{"devices": {"d": {"type": "disk", "path": "/d", "limits.max": "1MB"}}}`, ""},
		{vm, "5.21.0", `{}`, folder, ""},
	} {
		var from, to project.Object
		testbed.Must(t, json.Unmarshal([]byte(c.from), &from))
		testbed.Must(t, json.Unmarshal([]byte(c.to), &to))
		server := &api.Server{Environment: api.ServerEnvironment{ServerVersion: c.version}}
		got := strings.Join(ChangesNeedingRestart(server, &project.Object{Type: c.instanceType}, &from, &to), " ")
		if got != c.want {
			t.Errorf("from %s to %s, a %s on LXD %s needs one for %q; want %q", c.from, c.to, c.instanceType, c.version, got, c.want)
		}
	}
}
