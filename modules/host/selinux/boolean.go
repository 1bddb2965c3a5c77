package selinux

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Boolean is the selinux_boolean kind.
func Boolean(system *tool.System) modules.Kind {
	k := booleanKind{system}
	return modules.Define(modules.Definition[booleanSpec, booleanStep]{
		Info:  modules.Info{Name: "selinux_boolean", Schema: schemas.Of("selinux_boolean"), Aliases: []string{"seboolean"}},
		Check: func(it *booleanItem) modules.Checked { return checkLocal(booleanKey(it.Spec.Name), "") },
		Plan: func(ctx context.Context, b modules.Batch[booleanSpec, booleanStep]) []modules.Plan {
			return planLocal(ctx, system, b, planBoolean)
		},
		Apply: k.apply,
		Export: func(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
			return exportLocal(ctx, system.View(env), request, exportBooleans)
		},
	})
}

type booleanKind struct{ system *tool.System }

type booleanSpec struct {
	Name       string `json:"name"`
	Value      bool   `json:"value"`
	Persistent *bool  `json:"persistent,omitzero"`
}

type booleanStep struct {
	Store bool `json:"store,omitzero"`
	Live  bool `json:"live,omitzero"`
}

type booleanItem = modules.Item[booleanSpec, booleanStep]

func booleanKey(name string) string { return "selinux_boolean:" + name }

func onOrOff(value bool) string {
	if value {
		return "on"
	}
	return "off"
}

// storedBooleans gives "on" or "off" for each that has been set for good.
func (h *host) storedBooleans() (map[string]string, error) {
	lines, err := h.localLines("booleans.local")
	stored := map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		stored[name] = onOrOff(value == "1")
	}
	return stored, err
}

func planBoolean(o *tool.Outline, h *host, it *booleanItem) error {
	s := &it.Spec
	wanted := onOrOff(s.Value)
	if h.live != disabled {
		path := kernelDir + "/booleans/" + s.Name
		data, err := h.system.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			missing := modules.Lacks("name", booleanKey(s.Name), "the boolean "+s.Name)
			missing.Advise("`getsebool -a` lists those of the policy")
			return missing
		}
		if err != nil {
			return err
		}
		live := onOrOff(strings.HasPrefix(string(data), "1"))
		it.Step.Live = live != wanted
		o.Show("value", live, wanted)
	}
	if tool.IsFalse(s.Persistent) {
		return nil
	}
	stored, err := h.storedBooleans()
	it.Step.Store = stored[s.Name] != wanted
	o.Show("at boot", cmp.Or(stored[s.Name], "the policy's default"), wanted)
	return err
}

func (k booleanKind) apply(ctx context.Context, b modules.Batch[booleanSpec, booleanStep]) []modules.Result {
	var stored, live []string
	for _, it := range b.Items {
		assignment := it.Spec.Name + "=" + onOrOff(it.Spec.Value)
		if it.Step.Store {
			stored = append(stored, assignment)
		}
		if it.Step.Live {
			live = append(live, assignment)
		}
	}
	var commands []proc.Command
	if stored != nil {
		commands = append(commands, proc.Command{Argv: append([]string{"setsebool", "-P"}, stored...)})
	}
	if live != nil {
		commands = append(commands, proc.Command{Argv: append([]string{"setsebool"}, live...)})
	}
	return applyTogether(ctx, k.system, b, commands...)
}

func exportBooleans(h *host) (map[string]modules.Exported, error) {
	stored, err := h.storedBooleans()
	all := map[string]modules.Exported{}
	for name, value := range stored {
		s := booleanSpec{Name: name, Value: value == "on"}
		all[name] = modules.Exported{ID: name, Object: booleanKey(name), Spec: modules.JSON(s)}
	}
	return all, err
}
