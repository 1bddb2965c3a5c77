package authorizedkey_test

import (
	"fmt"
	"os"
	"os/user"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	annsKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ann"
	bobsKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4g bob"
	annsLabel = `SHA256:ZkAslGjFiUHdGf/WUL8rQvkib4PTvQatUV0OUQSncCA "ann"`
	file      = "/home/me/.ssh/authorized_keys"
)

// account is a machine with a user whose home is /home/me. The files that the kind makes must really belong
// to that user, so the user has the name and the ids of whoever runs the test.
type account struct {
	*hosttest.Machine
	*hosttest.Driver
	name string
}

func setUp(t *testing.T) *account {
	me, err := user.LookupId(fmt.Sprint(os.Geteuid()))
	if err != nil {
		t.Skipf("the user who runs the test has no name: %v", err)
	}
	m := hosttest.New(t)
	clear(m.Accounts.Users)
	clear(m.Accounts.Groups)
	m.Accounts.Users[me.Username] = &hosttest.User{Name: me.Username, UID: os.Geteuid(), GID: os.Getegid(), Home: "/home/me"}
	m.Mkdir("/home/me")
	return &account{Machine: m, Driver: m.Driver(authorizedkey.Kind(m.System)), name: me.Username}
}

func (a *account) spec(key, fields string) string {
	return fmt.Sprintf("{user: %s, key: %q, %s}", a.name, key, fields)
}

func TestAuthorizedKeyConforms(t *testing.T) {
	a := setUp(t)
	const line = `no-pty,command="echo \"hi\"" ` + annsKey + "\n"
	const annsOptions = "options of " + annsLabel
	moduletest.Run(moduletest.Scenario{
		Driver:  a.Driver.Driver,
		Spec:    a.spec(annsKey, `options: [no-pty, 'command=echo "hi"'], exclusive: true`),
		Absent:  a.spec(annsKey, "state: absent"),
		Observe: a.Tree,
		Verify:  func() error { return hosttest.Compare(a.Read(file), line) },
		Drifts: map[string]moduletest.Drift{
			"options":   {Do: func() { a.rewrite(annsKey + "\n") }, Paths: []string{annsOptions}},
			"exclusive": {Do: func() { a.rewrite(line + bobsKey + "\n") }, Paths: []string{"key"}},
		},
		Break:  a.Unreadable("/home/me/.ssh"),
		Export: []string{a.name},
	})
}

func (a *account) rewrite(text string) {
	a.Write(file, text)
	a.Chmod(file, 0o600)
}

func TestANewFileIsTheUsersAlone(t *testing.T) {
	a := setUp(t)
	a.Plans(a.spec(annsKey, "state: absent"), "none")
	a.Converge(a.spec(annsKey, ""))
	testbed.Equal(t, "the mode of the folder", a.Mode("/home/me/.ssh"), 0o700)
	testbed.Equal(t, "the mode of the file", a.Mode(file), 0o600)

	a.Chmod(file, 0o666)
	a.Applies(a.spec(annsKey, ""), "update: mode 0666 -> 0644")
}

func TestAKeyIsKnownByItsMaterial(t *testing.T) {
	a := setUp(t)
	others := "# Ours.\n" + bobsKey + "\n"
	a.rewrite(others + "no-pty " + annsKey + " at home\n")
	a.Plans(a.spec(annsKey, ""), "none")
	a.Converge(a.spec(annsKey, "state: absent"))
	testbed.Equal(t, "the file", a.Read(file), others)
	a.Applies(a.spec(annsKey, ""), "update: key + "+annsLabel)
}

func TestExclusiveSparesWhatOtherResourcesDeclare(t *testing.T) {
	a := setUp(t)
	a.rewrite(annsKey + "\n" + bobsKey + "\nnonsense\n")
	a.Declared = []modules.Declaration{{Key: a.Check(a.spec(bobsKey, "")).Provides[0]}}
	a.Applies(a.spec(annsKey, "exclusive: true"), "update: key - a line that is not a key")
	testbed.Equal(t, "the file", a.Read(file), annsKey+"\n"+bobsKey+"\n")
}

func TestAHomeThatSSHDWouldDistrustIsPointedOut(t *testing.T) {
	a := setUp(t)
	a.Chmod("/home/me", 0o777)
	notice := a.Plan(a.spec(annsKey, "")).Notice
	testbed.Equal(t, "the notice", notice, "sshd will not use these keys while everyone can write in /home/me")
}

func TestKeysNeedTheirUserAndHome(t *testing.T) {
	a := setUp(t)
	a.Remove("/home/me")
	a.Plans(a.spec(annsKey, ""), "error: the directory /home/me does not exist and nothing declares it")

	a.After(modules.Effect{Key: "user:" + a.name, Gone: true})
	testbed.Equal(t, "what is missing", a.PlanFails(a.spec(annsKey, "")).Missing, "user:"+a.name)
	a.Plans(a.spec(annsKey, "state: absent"), "none")
}
