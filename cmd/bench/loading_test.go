//go:build real

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// numbered gives count lines, in which N stands for the number of each.
func numbered(count int, line string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(line, "N", fmt.Sprint(i)) + "\n")
	}
	return text.String()
}

func BenchmarkLoadIncludes(b *testing.B) {
	dir := b.TempDir()
	for i := range 1000 {
		const role = "vars: {name%d: s%[1]d}\nresources: {r%[1]d: {file: {path: '${{ vars.name%[1]d }}', content: x}}}"
		testbed.Write(b, fmt.Sprintf("%s/roles/%d.yaml", dir, i), fmt.Sprintf(role, i), 0o644)
	}
	including := func(count int) contender {
		path := fmt.Sprintf("%s/%d.yaml", dir, count)
		testbed.Write(b, path, "vars: {wanted: true}\ninclude:\n"+numbered(count, "  - {path: roles/N.yaml, when: '${{ vars.wanted }}'}"), 0o644)
		return contender{argv: trueup(b, "validate", path)}
	}
	times := raceOnProcessor(b, 9, including(1000), including(100))
	within("1,000 includes with `when`, in processor time", "100 of them", times[0], times[1], 10)
}

func BenchmarkLoadForHosts(b *testing.B) {
	state := newFileWorkload(b, 1000).state
	testbed.Write(b, state, testbed.Read(b, state)+"  own: {file: {path: /etc/own, content: '${{ inventory.host }}'}}\n", 0o644)
	validating := func(hosts int) contender {
		inventory := b.TempDir() + "/hosts.ini"
		testbed.Write(b, inventory, numbered(hosts, "webN"), 0o644)
		return contender{argv: trueup(b, "validate", state, "-i", inventory)}
	}
	times := raceOnProcessor(b, 9, validating(50), validating(1))
	within("Validating 1,000 files for 50 hosts, in processor time", "one host", times[0], times[1], 12)
}

func BenchmarkLoadGoTemplates(b *testing.B) {
	dir := b.TempDir()
	for i := range 1000 {
		testbed.Write(b, fmt.Sprintf("%s/templates/%d", dir, i), numbered(10, "keyN = {{ .vars.own }} {{ .vars.port }}"), 0o644)
	}
	rendered := "vars: {port: 80}\nresources:\n" + numbered(1000, "  fN: {file: {path: N, template: templates/N, vars: {own: xN}}}")
	content := strings.ReplaceAll(numbered(10, "keyN = x# 80"), "\n", `\n`)
	inline := "resources:\n" + numbered(1000, `  fN: {file: {path: N, content: "`+strings.ReplaceAll(content, "#", "N")+`"}}`)
	testbed.Write(b, dir+"/rendered.yaml", rendered, 0o644)
	testbed.Write(b, dir+"/inline.yaml", inline, 0o644)
	testbed.Run(b, trueup(b, "apply", dir+"/rendered.yaml")...)
	checking := func(name string) contender { // With this flag it fails if it changes anything.
		return contender{argv: trueup(b, "apply", dir+"/"+name, "--detailed-exitcode")}
	}
	times := raceOnProcessor(b, 15, checking("rendered.yaml"), checking("inline.yaml"))
	within("1,000 Go templates, nothing to change, in processor time", "the same inline", times[0], times[1], 2.5)
}

func BenchmarkRepeatedFailure(b *testing.B) {
	dir := b.TempDir()
	testbed.Write(b, dir+"/trueup.yaml", "resources:\n"+numbered(10_000, "  fN: {file: {path: N, owner: no-such-user}}"), 0o644)
	failing := func(state string) []string {
		return []string{"TRUEUP_STATE_DIR=" + state, "TRUEUP_CACHE_DIR=" + dir + "/cache",
			"sh", "-c", `"$0" apply "$1" | grep '10000 failed'`, testbed.Trueup(b), dir + "/trueup.yaml"}
	}
	first := contender{argv: failing(dir + "/first"), before: func() { testbed.Must(b, os.RemoveAll(dir+"/first")) }}
	again := contender{argv: failing(dir + "/again")}
	race(b, 1, again)
	times := raceOnProcessor(b, 5, again, first)
	within("10,000 resources that fail again, in processor time", "the first time", times[0], times[1], 1.5)
}
