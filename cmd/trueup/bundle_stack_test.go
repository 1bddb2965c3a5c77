package main

import (
	"strings"
	"testing"
)

func TestOnlyAKindLeavesFilesOutOfABundle(t *testing.T) {
	p := newPuller(t)
	for _, name := range []string{"all/stack/inner/a.tfstate", "all/stack/main.tf", "all/plain/main.tf", "all/plain/a.tfstate", "added/main.tf", "added/a.tfstate"} {
		p.write("site/"+name, "x")
	}
	p.write("site/trueup.yaml", "resources: {s: {terraform.stack: {path: all/stack}}, d: {directory: {path: /srv/copy, source: all}}}")
	const want = "added added/main.tf all all/plain all/plain/a.tfstate all/plain/main.tf all/stack all/stack/inner all/stack/main.tf trueup.yaml"
	if got, _ := p.run(0, "bundle", "push", "--list", "--add", "site/added", "site/trueup.yaml", p.ref); strings.Join(strings.Fields(got), " ") != want {
		t.Errorf("it holds\n%s\nwant\n%s", got, want)
	}
}
