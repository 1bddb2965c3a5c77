// Command gitconfig is a trueup plugin with one simple kind: a setting in a configuration file of git.
package main

import (
	"context"
	_ "embed"
	"os/exec"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/plugin/sdk"
)

//go:embed schemas.yaml
var source []byte

var schemas = modules.Schemas{Source: source}

type spec struct {
	File  string        `json:"file"`
	Key   string        `json:"key"`
	Value string        `json:"value"`
	State modules.State `json:"state"`
}

var setting = modules.Simple[spec]{
	Info:  modules.Info{Name: "setting", Schema: schemas.Of("setting"), Prune: modules.PruneDeletes},
	Check: check,
	Want:  func(s spec) modules.Fields { return modules.Fields{"value": s.Value} },
	Read:  read,
	Write: write,
}

func main() { sdk.Plugin{Kinds: []modules.Kind{setting.Kind()}}.Main() }

func check(s spec) modules.Checked {
	return modules.Checked{
		Object:  "gitconfig:" + s.Key + " in " + s.File,
		Absent:  s.State.Absent(),
		Prefers: []string{modules.PathKey(s.File)},
	}
}

func read(ctx context.Context, s spec) (modules.Fields, error) {
	git := exec.CommandContext(ctx, "git", "config", "--file", s.File, "--null", "--get", "--", s.Key)
	out, err := git.Output()
	if git.ProcessState.ExitCode() == 1 { // it is not set
		return nil, nil
	}
	return modules.Fields{"value": strings.TrimSuffix(string(out), "\x00")}, err
}

func write(ctx context.Context, s spec, want modules.Fields) error {
	args := []string{"config", "--file", s.File, "--replace-all", "--", s.Key, want["value"]}
	if want == nil {
		args = []string{"config", "--file", s.File, "--unset-all", "--", s.Key}
	}
	return exec.CommandContext(ctx, "git", args...).Run()
}
