// Command kv is a trueup plugin that manages the entries of a JSON file.
package main

import (
	"github.com/trueup-dev/trueup/examples/plugins/kv/store"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/plugin/sdk"
)

func main() {
	sdk.Plugin{Kinds: []modules.Kind{store.Entry("entry")}}.Main()
}
