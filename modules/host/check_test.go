package host_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host"
	"github.com/trueup-dev/trueup/modules/moduletest"
)

const sampleKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f sample"

// Check reads nothing, so these run on any machine.
func TestSpecsThatCouldBeReadAsSomethingElseAreRefused(t *testing.T) {
	const job, source = "name: a, schedule: '@daily'", "name: a, uris: 'http://h/d', components: main"
	for _, c := range []struct{ kind, spec, field string }{
		{"package", "{name: [g++, libstdc++6, 'libc6:i386', python3.11]}", ""},
		{"package", "{name: -oAPT}", "name"},
		{"package", "{name: " + strings.Repeat("a", 256) + "}", "name"},
		{"package", "{name: bash-}", "name"},
		{"package", "{name: 'a=1'}", "name"},
		{"package", "{name: 'lib*'}", "name"},
		{"package", "{name: ./x.deb}", "name"},
		{"package", "{name: ab, state: latest, version: 1}", "version"},
		{"package", "{name: ab, purge: true}", "purge"},
		{"apt_repository", "{" + source + ", suites: stable}", ""},
		{"apt_repository", "{" + source + `, suites: "stable\nTrusted:yes"}`, "suites"},
		{"apt_repository", "{" + source + ", suites: ./}", "suites"},
		{"apt_repository", "{" + source + ", suites: s, key: /etc/key.gpg}", "key"},
		{"apt_repository", "{" + source + ", suites: s, key_source: 'https://h/key'}", "key_source"},
		{"apt_repository", "{" + source + ", suites: s, types: src}", "types"},
		{"apt_repository", "{name: a, uris: 'ppa:a/b', suites: s, components: main}", "uris"},
		{"service", `{name: 'getty@tty1.service', status: running}`, ""},
		{"service", "{name: --now}", "name"},
		{"service", "{name: " + strings.Repeat("a", 247) + "}", ""},
		{"service", "{name: " + strings.Repeat("a", 248) + "}", "name"},
		{"service", "{name: 'ssh*'}", "name"},
		{"service", "{name: a, validate: [echo, " + strings.Repeat("a", 128<<10) + "]}", "validate"},
		{"service", "{name: ../a}", "name"},
		{"service", "{name: a@, status: running}", "status"},
		{"service", "{name: a, masked: true, enabled: true}", "masked"},
		{"user", "{name: www-data, comment: 'A, B; $(c)'}", ""},
		{"user", "{name: -r}", "name"},
		{"user", "{name: 1000}", "name"},
		{"user", `{name: "a\nb"}`, "name"},
		{"user", `{name: a, comment: "x\nroot"}`, "comment"},
		{"user", `{name: a, comment: "x:0"}`, "comment"},
		{"user", "{name: a, comment: " + strings.Repeat("a", 8000) + "}", ""},
		{"user", "{name: a, comment: " + strings.Repeat("a", 8001) + "}", "comment"},
		{"user", `{name: a, password_hash: hunter2}`, "password_hash"},
		{"service", `{name: a, validate: ["nginx -t"]}`, "validate"},
		{"user", `{name: a, password_hash: "x\nroot:y"}`, "password_hash"},
		{"user", "{name: a, groups: 'adm,sudo'}", "groups"},
		{"user", "{name: a, group: -o}", "group"},
		{"group", "{name: 'a:b'}", "name"},
		{"authorized_key", `{user: a, key: "` + sampleKey + `\n", options: [no-pty, 'from="a,b"', 'command=echo "x"']}`, ""},
		{"authorized_key", `{user: a, key: "` + sampleKey + `\n` + sampleKey + `"}`, ""},
		{"authorized_key", `{user: a, key: "` + sampleKey + `\r` + sampleKey + `"}`, "key"},
		{"authorized_key", `{user: a, key: "` + sampleKey + `\nnot a key"}`, "key"},
		{"authorized_key", `{user: a, key: "# nobody\n\n", exclusive: true}`, "key"},
		{"authorized_key", `{user: a, key: "", exclusive: true}`, "key"},
		{"authorized_key", `{user: a, key: [], exclusive: true}`, ""},
		{"authorized_key", `{user: a, key: 'command="a"b"c" ` + sampleKey + `'}`, "key"},
		{"authorized_key", "{user: a, key: " + sampleKey + ", options: [from=a, from=b]}", "options"},
		{"authorized_key", "{user: a, key: ssh-rsa " + strings.Fields(sampleKey)[1] + "}", "key"},
		{"authorized_key", "{user: a, key: " + sampleKey + `, options: ["command=a\nb"]}`, "options"},
		{"authorized_key", "{user: a, key: " + sampleKey + `, options: ['command=a\']}`, "options"},
		{"authorized_key", "{user: a, key: " + sampleKey + `, options: ['from="a",command="b"']}`, "options"},
		{"authorized_key", "{user: a, key: " + sampleKey + ", options: ['no-pty ssh-rsa']}", "options"},
		{"authorized_key", "{user: a, key: " + sampleKey + ", options: [no-X11-forwarding, no-touch-required, cert-authority]}", ""},
		{"authorized_key", "{user: a, key: " + sampleKey + ", options: [no-port-forward]}", "options"},
		{"authorized_key", "{user: a, key: " + sampleKey + ", options: [from]}", "options"},
		{"authorized_key", "{user: a, key: " + sampleKey + ", options: [pty=no]}", "options"},
		{"authorized_key", "{user: a, key: from=192.0.2.7 " + sampleKey + "}", "key"},
		{"authorized_key", "{user: a, key: " + sampleKey[:60] + "}", "key"},
		{"cron", "{name: a, schedule: '*/60 */24 * * *', command: a}", ""},
		{"cron", "{name: a, schedule: '*/90 * * * *', command: a}", "schedule"},
		{"cron", "{name: a_b-c, schedule: '*/5 1,3-5 * JAN 7', command: a}", ""},
		{"cron", "{name: backup.daily, schedule: '@daily', command: a}", "name"},
		{"cron", "{name: a, schedule: '* * * * * root', command: a}", "schedule"},
		{"cron", "{name: a, schedule: '60 * * * *', command: a}", "schedule"},
		{"cron", "{name: a, schedule: '*/0 * * * *', command: a}", "schedule"},
		{"cron", "{name: a, schedule: '* 5-1 * * *', command: a}", "schedule"},
		{"cron", "{" + job + `, command: "a\n* * * * * root b"}`, "command"},
		{"cron", "{" + job + `, command: [a, "b\nc"]}`, "command"},
		{"cron", "{" + job + ", command: " + strings.Repeat("a", 1000) + "}", "command"},
		{"cron", "{" + job + ", command: a, user: 'root b;'}", "user"},
		{"cron", "{" + job + `, command: a, env: {A: "1\n* * * * * root b"}}`, "env"},
		{"cron", "{" + job + ", command: a, env: {'@daily root b': c}}", "env"},
		{"cron", "{" + job + ", command: a, env: {A: 'b '}}", "env"},
		{"sysctl", "{name: net/ipv4/conf/eth0.100/forwarding, value: 1}", ""},
		{"sysctl", "{name: net/../../etc/passwd, value: 1}", "name"},
		{"sysctl", `{name: a.b, value: "1\nc.d = 2"}`, "value"},
		{"git", "{repo: 'git@host:a.git', path: /a, ref: release/1.0}", ""},
		{"git", "{repo: --upload-pack=x, path: /a}", "repo"},
		{"git", "{repo: 'ext::sh -c x', path: /a}", "repo"},
		{"git", "{repo: r, path: /a, ref: --orphan}", "ref"},
	} {
		d := moduletest.Driver{T: t, Family: host.Family(), Kind: c.kind}
		var fields []string
		for _, problem := range d.Check(c.spec).Problems {
			fields = append(fields, problem.Field)
		}
		if got := strings.Join(fields, " "); got != c.field && !strings.HasPrefix(got, c.field+" ") {
			t.Errorf("%s %s: the problems are in %q, want %q", c.kind, c.spec, got, c.field)
		}
	}
}
