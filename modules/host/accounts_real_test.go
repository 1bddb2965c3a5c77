//go:build real

package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func testUserConforms(t *testing.T) {
	change := func(options string) moduletest.Drift {
		return moduletest.Drift{Do: shell(t, "usermod "+options+" subject")}
	}
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "user"), Absent: "{name: subject, state: absent, remove_home: true}",
		Spec: `{name: subject, uid: 3000, group: users, groups: [adm, audio], exclusive_groups: true, home: /srv/homes/subject, shell: /bin/bash,` +
			` comment: "-a $(b); c", password_hash: $6$salt$hash}`,
		Observe: observe(t, "getent passwd subject; id subject; getent shadow subject | cut -d: -f2; stat -c %u /srv/homes/subject"),
		Verify:  verify(t, `test "$(getent passwd subject)" = 'subject:x:3000:100:-a $(b); c:/srv/homes/subject:/bin/bash'; grep -qF 'subject:$6$salt$hash:' /etc/shadow`),
		Drifts: map[string]moduletest.Drift{
			"uid": change("-u 3001"), "group": change("-g games"), "groups": change("-G adm"), "home": change("-d /tmp"),
			"shell": change("-s /bin/sh"), "comment": change("-c other"), "password_hash": change("-L"),
			"exclusive_groups": {Do: shell(t, "usermod -aG video subject"), Paths: []string{"groups"}},
		},
		Break: unreadable(t, "/etc/passwd"), Export: []string{"subject"},
	})
}

func testGroupConforms(t *testing.T) {
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "group"), Spec: "{name: crew, gid: 3100}", Absent: "{name: crew, state: absent}",
		Observe: observe(t, "getent group crew"), Verify: verify(t, "grep -q ^crew:x:3100: /etc/group"),
		Drifts: map[string]moduletest.Drift{"gid": {Do: shell(t, "groupmod -g 3101 crew")}},
		Break:  unreadable(t, "/etc/group"), Export: []string{"crew"},
	})
}

func testUserRules(t *testing.T) {
	s := newState(t, `
note: {file: {path: /home/ann/note, content: mine, owner: ann, group: ann}}
ann: {user: {name: ann, groups: [sudo], password_hash: $6$first$one}}
bob: {user: {name: bob, group: team, system: true}}
team: {group: {name: team}}`)
	s.converge("ann=create note=create team=create bob=create")
	sh(t, "test ! -e /home/bob")
	s.set("ann: {user: {name: ann, groups: [team], password_hash: $6$second$two}}\nteam: {group: {name: team, gid: 3200}}\nbob: {user: {name: bob, group: team}}")
	calls := s.spy("chpasswd", "usermod")
	if r := s.converge("team=update ann=update"); strings.Contains(r.raw+calls(), "$6$") {
		t.Fatalf("a hash is in the report or in a command line:\n%s", r.raw)
	}
	equal(t, sh(t, "id -nG ann; getent shadow ann | cut -d: -f2"), "ann sudo team\n$6$second$two")

	r := s.set(`
taken: {user: {name: cat, uid: 0}}
root: {user: {name: root, state: absent}}
shared: {user: {name: www-data, state: absent, remove_home: true}}
used: {group: {name: team, state: absent}}
typo: {user: {name: dan, groups: [nonesuch]}}`).run("apply", "taken=failed root=failed shared=failed used=failed typo=failed")
	contains(t, r.byID["shared"].Error, "is not a folder that www-data owns")
	contains(t, r.byID["used"].Error, "primary group of the user bob")

	s.set("team: {group: {name: team, state: absent}}\nbob: {user: {name: bob, group: team, state: absent}}\nann: {user: {name: ann, state: absent}}\nown: {group: {name: ann}}")
	s.converge("bob=delete team=delete ann=delete")
	equal(t, sh(t, "cat /home/ann/note"), "mine")

	r = s.set("root: {user: {name: root, shell: /bin/nonesuch}}\nlong: {user: {name: "+strings.Repeat("a", 33)+"}}\nadm: {user: {name: adm}}").run("plan", "root=failed long=failed adm=create")
	contains(t, r.byID["root"].Error+r.byID["long"].Error+r.byID["adm"].Notice, "the shell /bin/nonesuch does not exist", "up to 32", "the system's group adm")
	sh(t, "useradd -m mailed; install -o mailed /dev/null /var/mail/mailed")
	contains(t, s.set("u: {user: {name: mailed, state: absent, remove_home: true}}").converge("u=delete").byID["u"].changes(), "mailbox: /var/mail/mailed")
}

func testDirectoryUsers(t *testing.T) {
	sh(t, `apt-get -q update; apt-get -y install libnss-extrausers; sed -i -E 's/^(passwd|group):.*/& extrausers/' /etc/nsswitch.conf
		echo remote:x:7000:7000::/srv/remote:/bin/sh >/var/lib/extrausers/passwd; echo remotes:x:7000:remote >/var/lib/extrausers/group`)
	s := newState(t, `
group: {group: {name: remotes, gid: 7000}}
user: {user: {name: remote, uid: 7000, group: remotes, groups: [remotes, adm]}}
file: {file: {path: /srv/owned, owner: remote, group: remotes}}`)
	s.converge("user=update file=create")
	equal(t, sh(t, "stat -c %u:%g /srv/owned; id -nG remote; grep -c remote: /etc/passwd || true"), "7000:7000\nremotes adm\n0")
	contains(t, s.set("u: {user: {name: remote, shell: /bin/bash}}").run("plan", "u=failed").byID["u"].Error, "directory service")
}

func testKeyConforms(t *testing.T) {
	const file = "/home/keyed/.ssh/authorized_keys"
	sh(t, "useradd -m keyed; ssh-keygen -q -t ed25519 -N '' -f /root/other")
	fingerprint := strings.Fields(sh(t, "echo '"+sampleKey+"' | ssh-keygen -lf -"))[1]
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "authorized_key"), Spec: `{user: keyed, key: "` + sampleKey + `", options: [no-pty], exclusive: true}`,
		Absent:  `{user: keyed, key: "` + sampleKey + `", state: absent}`,
		Observe: observe(t, "cat "+file+"; stat -c '%a %U %G' "+file), Verify: verify(t, "grep -qx 'no-pty "+sampleKey+"' "+file+"; test $(stat -c %a%U /home/keyed/.ssh) = 700keyed"),
		Drifts: map[string]moduletest.Drift{
			"options":   {Do: shell(t, "sed -i s/no-pty.// "+file), Paths: []string{"options of " + fingerprint + ` "sample"`}},
			"exclusive": {Do: shell(t, "cat /root/other.pub >>"+file), Paths: []string{"key"}},
			"mode":      {Do: shell(t, "chmod 622 "+file)},
		},
		Break: unreadable(t, "/home/keyed/.ssh"), Export: []string{"keyed"},
	})
}

func testKeyLogsIn(t *testing.T) {
	sh(t, "for name in free forced stray; do ssh-keygen -q -t ed25519 -N '' -f /root/$name; done")
	public := func(name string) string { return sh(t, "cut -d ' ' -f 1,2 /root/"+name+".pub") }
	login := func(name string) string {
		return observe(t, "ssh -q -o BatchMode=yes -o StrictHostKeyChecking=no -i /root/"+name+" guest@127.0.0.1 whoami")()
	}
	s := newState(t, "")
	set := func(comment string) *state {
		return s.set(fmt.Sprintf(`
free: {authorized_key: {user: guest, key: "%s %s", exclusive: true}}
forced: {authorized_key: {user: guest, key: "%s", options: [restrict, 'command=echo ''a",no-pty \"b''']}}
guest: {user: {name: guest}}`, public("free"), comment, public("forced")))
	}
	set("first").converge("guest=create free=create forced=update")
	equal(t, login("free"), "guest")
	equal(t, login("forced"), `a",no-pty \"b`)
	set("another comment").run("plan", "")

	sh(t, "(echo '# a note'; cat /root/stray.pub) >>/home/guest/.ssh/authorized_keys")
	equal(t, login("stray"), "guest")
	s.converge("free=update")
	equal(t, login("stray"), "")
	contains(t, testbed.Read(t, "/home/guest/.ssh/authorized_keys"), "# a note\n", public("forced"))

	stray := newState(t, `k: {authorized_key: {user: guest, key: "`+public("stray")+`"}}`)
	sh(t, "chmod o+w /home/guest")
	contains(t, stray.converge("k=update").byID["k"].Notice, "everyone can write in /home/guest")
	equal(t, login("stray"), "")
	sh(t, "chmod o-w /home/guest")

	sh(t, "cd /home/guest/.ssh; mv authorized_keys kept; echo safe >/root/victim; ln -s /root/victim authorized_keys; chown -h guest authorized_keys")
	defer sh(t, "cd /home/guest/.ssh; mv kept authorized_keys")
	s.run("apply", "free=failed forced=failed")
	equal(t, sh(t, "cat /root/victim"), "safe")
}

func testUserIsBusy(t *testing.T) {
	sh(t, "useradd busy; systemd-run --unit=busy --uid=busy --service-type=exec sleep infinity")
	s := newState(t, "")
	for _, fields := range []string{"uid: 3400", "home: /srv/busy", "state: absent"} {
		contains(t, s.set("u: {user: {name: busy, "+fields+"}}").run("plan", "u=failed").byID["u"].Error, "in use by the process")
	}
	equal(t, observe(t, "usermod -u 3400 busy 2>&-; echo $?; usermod -d /srv/busy busy 2>&-; echo $?; userdel busy 2>&-; echo $?")(), "8\n8\n8")
	s.set("u: {user: {name: busy, shell: /bin/bash}}").converge("u=update")
	s.set("s: {service: {name: busy, status: stopped}}\nu: {user: {name: busy, state: absent}}")
	s.run("plan", "s=update u=deferred")
	s.run("apply", "s=update u=delete")
}

func testKeyFormats(t *testing.T) {
	sh(t, "useradd -m staffer; for name in marked twice; do ssh-keygen -q -t ed25519 -N '' -f /root/$name; done")
	marked, twice := sh(t, "cat /root/marked.pub"), sh(t, "cat /root/twice.pub")
	login := func(name, from string) string {
		return observe(t, "ssh -q -o BatchMode=yes -o StrictHostKeyChecking=no -b "+from+" -i /root/"+name+" staffer@127.0.0.1 whoami")()
	}
	testbed.Write(t, "/home/staffer/.ssh/authorized_keys", "\ufeffno-pty "+marked+"\r\n", 0o644)
	sh(t, "chmod 755 /home/staffer/.ssh")
	equal(t, login("marked", "127.0.0.1"), "")

	s := newState(t, `k: {authorized_key: {user: staffer, key: "${{ readFile('keys') }}", exclusive: true}}`)
	entry := func(from, word string) string {
		return fmt.Sprintf("from=%q,command=\"echo %s\"\t%s\r\n", from, word, twice)
	}
	testbed.Write(t, s.dir+"/keys", "\ufeff# the staffer\r\n\r\n"+marked+"\r\n"+entry("127.0.0.1", "push")+entry("127.0.0.2", "pull"), 0o644)
	s.converge("k=update")
	equal(t, login("marked", "127.0.0.1")+" "+login("twice", "127.0.0.1")+" "+login("twice", "127.0.0.2"), "staffer push pull")
	sh(t, "trueup export --sensitive authorized_key staffer >"+s.dir+"/trueup.yaml")
	s.run("plan", "")

	// Two resources that disagree on a key fail before either writes.
	s.set(fmt.Sprintf("a: {authorized_key: {user: staffer, key: %q, options: [pty]}}\nb: {authorized_key: {user: staffer, key: %[1]q, options: [restrict]}}", marked))
	s.run("apply", "a=failed b=failed")
	contains(t, testbed.Read(t, "/home/staffer/.ssh/authorized_keys"), "no-pty "+marked)
}
