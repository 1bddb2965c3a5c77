//go:build real

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func BenchmarkPlugin(b *testing.B) {
	dir := b.TempDir()
	root := testbed.Root(b)
	// The other side is this program with one more line in its list of kinds.
	withKV := strings.NewReplacer(
		"import (", "import (\n\"github.com/trueup-dev/trueup/examples/plugins/kv/store\"",
		"files.Family(),", `files.Family(), modules.Family{Kinds: []modules.Kind{store.Entry("kv.entry")}},`,
	)
	list := withKV.Replace(testbed.Read(b, root+"/cmd/trueup/kinds.go"))
	testbed.Write(b, dir+"/kinds.go", list, 0o600)
	testbed.Write(b, dir+"/overlay.json", fmt.Sprintf(`{"Replace": {%q: %q}}`, root+"/cmd/trueup/kinds.go", dir+"/kinds.go"), 0o600)
	testbed.Run(b, "go", "build", "-trimpath", "-ldflags=-s -w", "-overlay", dir+"/overlay.json", "-o", dir+"/with-kv", root+"/cmd/trueup")
	testbed.Run(b, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", dir+"/kv", root+"/examples/plugins/kv")

	resources := "resources:\n"
	declared := "plugins: {kv: {path: ../kv}}\n"
	for i := range 1000 {
		resources += fmt.Sprintf("  e%d:\n    kv.entry: {key: key%[1]d, value: value %[1]d}\n", i)
	}
	const oneFile = "resources: {f: {file: {path: f}}}\n"
	state := func(name, text string) contender {
		testbed.Write(b, dir+"/"+name+"/trueup.yaml", text, 0o600)
		return contender{argv: trueup(b, "apply", dir+"/"+name)}
	}
	plugged := state("plugged", declared+resources)
	builtIn := state("built-in", resources)
	builtIn.argv[2] = dir + "/with-kv"
	race(b, 1, plugged, builtIn)
	times := race(b, 51, plugged, builtIn)
	testbed.Run(b, "cmp", dir+"/plugged/kv.json", dir+"/built-in/kv.json")
	within("1,000 resources through the Go plugin, nothing to change", "built in", times[0], times[1], 2)
	times = race(b, 301, state("unused", declared+oneFile), state("undeclared", oneFile))
	within("One file, with a plugin that nothing uses", "without", times[0], times[1], 1.05)
}
