package tool_test

import (
	"io"
	"os/exec"
	"syscall"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestAFakeMachineReachesNothingReal(t *testing.T) {
	m := hosttest.New(t)
	for _, program := range []string{"true", "/bin/sh"} {
		_, err := m.System.Run(t.Context(), proc.Command{Argv: []string{program}})
		testbed.Equal(t, program+" is missing", tool.IsMissing(err), true)
	}
	path, err := exec.LookPath("sh")
	if err == nil {
		t.Errorf("code that goes around the System would find %s", path)
	}
	testbed.Equal(t, "the real /etc/passwd is seen", m.System.IsFile("/etc/passwd"), false)
	testbed.Equal(t, "a path that is below the root already", m.Path(m.Path("/etc")), m.System.Root+"/etc")
	sibling := m.System.Root + "-sibling"
	testbed.Equal(t, "a path beside the root", m.Path(sibling), m.System.Root+sibling)
}

func TestAProgramsFailureIsWorded(t *testing.T) {
	m := hosttest.New(t)
	m.Install("frob", func(proc.Command, io.Writer) error {
		return &hosttest.Exit{Code: 3, Stderr: "frob: no such knob\nTry --help.\n"}
	})
	command := proc.Command{Argv: []string{"frob"}}

	_, err := m.System.Run(t.Context(), command)
	testbed.Equal(t, "the failure", err.Error(), "frob exited with 3")
	testbed.Equal(t, "its output", modules.AsFailure(err).Output, "frob: no such knob\nTry --help.")
	_, err = m.System.RunExplained(t.Context(), "frob", command)
	testbed.Equal(t, "the explained failure", err.Error(), "frob: no such knob")
}

func TestOutputIsInTheCLocaleAndWhole(t *testing.T) {
	t.Setenv("LC_ALL", "de_DE.UTF-8")
	command := proc.Command{Argv: []string{"sh", "-c", "echo $LC_ALL"}}
	out, err := tool.Local().Run(t.Context(), command)
	testbed.Must(t, err)
	testbed.Equal(t, "the locale", out, "C.UTF-8\n")

	command.Limit = 3
	_, err = tool.Local().Run(t.Context(), command)
	moduletest.Fails(t, modules.AsFailure(err), "sh printed more than 3 bytes")
}

func TestAFIFOIsNotRead(t *testing.T) {
	m := hosttest.New(t)
	testbed.Must(t, syscall.Mkfifo(m.Path("/pipe"), 0o600))
	_, err := m.System.ReadFile("/pipe")
	moduletest.Fails(t, modules.AsFailure(err), "/pipe is not a regular file")
}

func TestAViewSeesPendingWork(t *testing.T) {
	m := hosttest.New(t)
	m.Write("/etc/kept", "old")
	m.Write("/etc/removed", "old")
	newFile := hostfs.Node{Type: hostfs.File, Content: content.Of([]byte("new"))}
	var pending *modules.Pending
	pending = pending.Layer()
	pending.Add([]modules.Effect{
		{Key: fileplan.Key(m.Path("/etc/removed")), Gone: true},
		{Key: fileplan.Key(m.Path("/etc/added")), Value: modules.JSON(newFile)},
		{Key: fileplan.Key(m.Path("/etc/unknown"))},
	})
	view := m.System.View(modules.Env{Pending: pending})

	var texts []string
	for _, name := range []string{"kept", "removed", "added", "unknown"} {
		texts = append(texts, testbed.Sure(view.Text(t.Context(), "/etc/"+name)))
	}
	testbed.Same(t, "the texts", texts, "old", "", "new", "")
	testbed.Equal(t, "/etc has pending work", view.HasPendingIn("/etc"), true)
	testbed.Equal(t, "/etc/kept is pending", view.IsPending("/etc/kept"), false)
	testbed.Same(t, "the files there are now", m.System.Glob("/etc/*"), "/etc/kept", "/etc/removed")
}

func TestTheLocalSystemAsksTheNameService(t *testing.T) {
	accounts := tool.Local().View(modules.Env{}).Accounts
	id, err := accounts.PlannedID(t.Context(), "owner", "user", "root")
	testbed.Must(t, err)
	testbed.Equal(t, "the id of root", id, 0)
	testbed.Equal(t, "the first group of root", testbed.Sure(accounts.GroupIDs(t.Context(), "root"))[0], 0)
}
