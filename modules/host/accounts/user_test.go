package accounts_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func setUpUsers(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write("/etc/login.defs", "UMASK 027\nUSERGROUPS_ENAB yes\n")
	m.Write("/etc/skel/.profile", "umask 027\n")
	m.Write("/bin/sh", "")
	m.Write("/bin/bash", "")
	return m, m.Driver(accounts.User(m.System))
}

// homeOwner is an id, other than root's, that this process can really give a folder to.
var homeOwner = cmp.Or(os.Geteuid(), 1500)

func TestUserConforms(t *testing.T) {
	m, d := setUpUsers(t)
	m.Run("groupadd --gid=2000 ops")
	m.Run("groupadd --gid=2001 adm")
	moduletest.Run(moduletest.Scenario{
		Driver: d.Driver,
		Spec: "{name: app, uid: 1500, group: ops, groups: [adm], home: /srv/app, shell: /bin/bash, " +
			"comment: App, password_hash: $6$salt$hash}",
		Absent:  "{name: app, state: absent}",
		Observe: m.Accounts.Describe,
		Verify: func() error {
			got := m.Accounts.Passwd("app") + " " + m.Accounts.GroupLine("adm")
			return hosttest.Compare(got, "app:x:1500:2000:App:/srv/app:/bin/bash adm:x:2001:app")
		},
		Drifts: map[string]moduletest.Drift{
			"uid":           m.Drift("usermod --uid 1501 app"),
			"group":         m.Drift("usermod --gid adm app"),
			"groups":        m.Drift("gpasswd --delete app adm"),
			"home":          m.Drift("usermod -d /srv/other app"),
			"shell":         m.Drift("usermod --shell /bin/sh app"),
			"comment":       m.Drift("usermod --comment Other app"),
			"password_hash": {Do: func() { m.Accounts.Users["app"].Hash = "!" }},
		},
		Break:  m.Accounts.Break,
		Export: []string{"app"},
	})
}

func TestANewUserGetsAGroupAndAHome(t *testing.T) {
	m, d := setUpUsers(t)
	plan := d.Applies("{name: app}", "create: name + app; group + app; home + /home/app")
	testbed.Equal(t, "the copy of the skeleton", m.Read("/home/app/.profile"), "umask 027\n")
	var keys []string
	for _, effect := range plan.Effects {
		keys = append(keys, effect.Key)
	}
	home := "path:" + m.Path("/home")
	testbed.Same(t, "what later plans are told of", keys, "group:app", home, home+"/app", home+"/app/.profile", "user:app")

	d.Applies("{name: daemon, system: true}", "create: name + daemon; system + true; group + daemon")
	testbed.Equal(t, "a system user has a home", m.Exists("/home/daemon"), false)
	testbed.Same(t, "the export", d.Exports(), `{"name":"app","uid":1000,"group":"app","home":"/home/app","shell":"/bin/sh"}`)
}

func TestJoiningASystemGroupOfTheSameNameIsPointedOut(t *testing.T) {
	m, d := setUpUsers(t)
	m.Run("groupadd --gid=27 sudo")
	plan := d.Applies("{name: sudo, create_home: false}", "create: name + sudo; group + sudo")
	testbed.Equal(t, "there is a notice", plan.Notice != "", true)
}

func TestOtherMembershipsStayUnlessExclusive(t *testing.T) {
	m, d := setUpUsers(t)
	m.Run("groupadd --gid=2000 adm")
	m.Run("groupadd --gid=2001 ops")
	d.Converge("{name: app, groups: [adm]}")
	d.Applies("{name: app, groups: ['2001']}", "update: groups adm -> adm, ops")
	d.Applies("{name: app, groups: [ops], exclusive_groups: true}", "update: groups adm, ops -> ops")

	d.PlanFails("{name: app, groups: [later]}", `group "later" does not exist`)
	d.After(modules.Effect{Key: "group:later"})
	d.Plans("{name: app, groups: [later]}", "update: groups ops -> later, ops")
}

func TestAUserFromADirectoryCanOnlyJoinLocalGroups(t *testing.T) {
	m, d := setUpUsers(t)
	m.Run("groupadd adm")
	m.Accounts.Users["ann"] = &hosttest.User{Name: "ann", UID: 5000, GID: 5000, Shell: "/bin/sh", Remote: true}
	m.Accounts.Groups["staff"] = &hosttest.Group{Name: "staff", GID: 5000, Remote: true}
	m.Accounts.Groups["board"] = &hosttest.Group{Name: "board", GID: 5001, Remote: true}
	d.Applies("{name: ann, shell: /bin/sh, groups: [adm, staff]}", "update: groups  -> adm")
	d.PlanFails("{name: ann, groups: [board]}", "the group board comes from a directory service")
	d.PlanFails("{name: ann, shell: /bin/bash}", "the user ann comes from a directory service")
	d.PlanFails("{name: ann, state: absent}", "the user ann comes from a directory service")
}

func TestChangesThatWouldDoHarmAreRefused(t *testing.T) {
	m, d := setUpUsers(t)
	m.Run("useradd --uid 1500 app")
	d.PlanFails("{name: root, state: absent}", "is never removed")
	d.PlanFails("{name: other, uid: 1500}", "the uid 1500 belongs to the user app")
	d.PlanFails("{name: app, shell: /bin/zsh}", "the shell /bin/zsh does not exist")

	m.Write("/proc/42/status", "Name:\tsleep\nUid:\t1500\t1500\t1500\t1500\n")
	m.Link("/proc/42/root", "/")
	d.PlanFails("{name: app, uid: 1501}", "app is in use by the process 42")
	d.PlanFails("{name: app, state: absent}", "app is in use by the process 42")
	d.Applies("{name: app, shell: /bin/bash}", "update: shell /bin/sh -> /bin/bash")
}

func TestARemovalTakesOnlyWhatIsTheUsersAlone(t *testing.T) {
	m, d := setUpUsers(t)
	d.Converge(fmt.Sprintf("{name: app, uid: %d}", homeOwner))
	m.Write("/var/mail/app", "")
	const removal = "{name: app, state: absent, remove_home: true}"

	m.Run("useradd -d /home/app/guest guest")
	d.PlanFails(removal, "also holds the home of guest")
	m.Run("userdel guest")

	d.Applies(removal, fmt.Sprintf("delete: uid - %d; home - /home/app; mailbox - /var/mail/app; group - app", homeOwner))
	testbed.Equal(t, "the home is left", m.Exists("/home/app"), false)
	testbed.Equal(t, "the group", m.Accounts.GroupLine("app"), "")

	m.Mkdir("/srv/shared")
	m.Run(fmt.Sprintf("useradd --uid %d -d /srv/shared app", homeOwner+1))
	d.PlanFails(removal, "is not a folder that app owns")
}

func TestADeclaredGroupOutlivesItsUser(t *testing.T) {
	m, d := setUpUsers(t)
	m.Run("useradd --uid 1500 app")
	d.Declared = []modules.Declaration{{Key: "group:app"}}
	d.Applies("{name: app, state: absent}", "delete: uid - 1500")
	testbed.Equal(t, "the group", m.Accounts.GroupLine("app"), "app:x:1500:")
}

func TestAHashIsInNoCommandLine(t *testing.T) {
	m, d := setUpUsers(t)
	plan := d.Converge("{name: app, password_hash: $6$secret}")
	testbed.Equal(t, "the hash", m.Accounts.Users["app"].Hash, "$6$secret")
	testbed.Equal(t, "the change is private", plan.Changes[len(plan.Changes)-1].Private, true)
	hasHash := func(call string) bool { return strings.Contains(call, "secret") }
	testbed.Equal(t, "a command line has the hash", slices.ContainsFunc(m.Calls(), hasHash), false)
}

func TestAnyoneCanPlanButOnlyRootCanApply(t *testing.T) {
	m, d := setUpUsers(t)
	m.System.Privileged = false
	d.Plans("{name: root, password_hash: '!'}", "deferred")
	failure := d.ApplyFails("{name: app}", "only root can change users and groups")
	testbed.Equal(t, "nothing was touched", failure.Untouched, true)
}

func TestAToolsRefusalIsPassedOn(t *testing.T) {
	m, d := setUpUsers(t)
	plan := d.Plan("{name: app}")
	m.Run("useradd app")
	moduletest.Fails(t, d.Apply("{name: app}", plan).Error, "useradd: user 'app' already exists")
}
