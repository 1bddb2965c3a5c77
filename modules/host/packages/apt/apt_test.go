package apt_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestNoStartHoldsOnlyForTheInstall(t *testing.T) {
	const policy = "/usr/sbin/policy-rc.d"
	for name, own := range map[string]string{"without a policy": "", "with the system's own": "#!/bin/sh\nexit 0\n"} {
		t.Run(name, func(t *testing.T) {
			m := hosttest.New(t)
			forbidden := false
			askPolicy := func(command proc.Command) bool {
				forbidden = strings.Contains(m.Read(policy), "exit 101") && slices.Contains(command.Env, "TRUEUP_NO_START=1")
				return true
			}
			m.InstallApt().Publish(hosttest.MainRepository, hosttest.Deb{Name: "daemon", Postinst: askPolicy})
			m.Run("apt-get update")
			if own != "" {
				m.Write(policy, own)
			}
			before := m.Tree()

			request := packages.Request{NoStart: true, Targets: []packages.Target{{Name: "daemon"}}}
			_, err := apt.New(m.System).Commit(t.Context(), modules.Env{}, request)
			testbed.Must(t, err)
			testbed.Equal(t, "a start was forbidden", forbidden, true)
			testbed.Equal(t, "the files afterwards", m.Tree(), before)
		})
	}
}

func TestWhyTheIndexIsOutdated(t *testing.T) {
	m := hosttest.New(t)
	fake := m.InstallApt()
	manager := apt.New(m.System)
	env := modules.Env{StateDir: t.TempDir()}
	requireReason := func(want string) {
		t.Helper()
		testbed.Equal(t, "the reason", testbed.Sure(manager.Outdated(env, time.Hour)), want)
	}
	requireReason("it is empty")
	testbed.Must(t, manager.Refresh(t.Context(), env))
	requireReason("")

	fake.AgeIndex(time.Minute)
	m.Write("/etc/apt/sources.list.d/dead.sources", "URIs: http://dead.example\nSuites: stable\n")
	requireReason("a repository has changed")

	testbed.Must(t, manager.Refresh(t.Context(), env))
	done, warnings := manager.Refreshed(env)
	testbed.Equal(t, "another refresh would be of no use", done, true)
	testbed.Equal(t, "the dead source is named", apt.SourceFailed(warnings, "dead.example", "stable"), true)
	testbed.Equal(t, "the other source is named", apt.SourceFailed(warnings, "deb.example/debian", "stable"), false)
	requireReason("its last refresh did not finish")

	env.Pending = env.Pending.Layer()
	env.Pending.Add([]modules.Effect{apt.PendingRefresh("new")})
	requireReason("a repository has changed")
}
