package selinux

import (
	"cmp"
	"context"
	"os"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Mode is the selinux kind.
func Mode(system *tool.System) modules.Kind {
	k := modeKind{system}
	return modules.Define(modules.Definition[modeSpec, modeStep]{
		Info:   modules.Info{Name: "selinux", Schema: schemas.Of("selinux")},
		Check:  checkMode,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type modeKind struct{ system *tool.System }

type modeSpec struct {
	Mode   string `json:"mode"`
	Policy string `json:"policy,omitempty"`
}

type modeStep struct {
	Files fileplan.Step `json:"files"`
	// Enforce is what the kernel is told, if anything.
	Enforce     string `json:"enforce,omitempty"`
	NeedsReboot bool   `json:"needs_reboot,omitzero"`
}

func (s *modeStep) outputs() modules.Outputs {
	return modules.Outputs{"reboot_required": modules.JSON(s.NeedsReboot)}
}

type modeItem = modules.Item[modeSpec, modeStep]

// relabelFile has the next boot label all files.
const relabelFile = "/.autorelabel"

func checkMode(*modeItem) modules.Checked {
	return modules.Checked{Object: modeKey, Prefers: append(packageKeys(), fileplan.Key(configFile))}
}

func (k modeKind) plan(ctx context.Context, b modules.Batch[modeSpec, modeStep]) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *modeItem) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			h, err := readHost(ctx, view)
			if err != nil {
				return err
			}
			if err := h.planBoot(ctx, o, it); err != nil {
				return err
			}
			h.planLive(o, it)
			o.Plan.Outputs = it.Step.outputs()
			return nil
		})
	})
}

func (h *host) set(name, value string) {
	_, lines := h.setting(name)
	for _, i := range lines {
		h.config.Set(i, name+"="+value)
	}
	if lines == nil {
		h.config.Insert(h.config.Len(), name+"="+value)
	}
}

func (h *host) planBoot(ctx context.Context, o *tool.Outline, it *modeItem) error {
	mode := it.Spec.Mode
	policy := cmp.Or(it.Spec.Policy, h.policy())
	if mode == disabled && h.config.Len() == 0 {
		return nil
	}
	if mode != disabled {
		if err := requirePolicy(o.View, policy); err != nil {
			return err
		}
		if err := h.planLabels(ctx, o, it, policy); err != nil {
			return err
		}
	}
	if mode == h.bootMode() && policy == h.policy() {
		return nil
	}
	o.Show("at boot", h.bootMode(), mode)
	o.Show("policy", h.policy(), policy)
	h.set("SELINUX", mode)
	h.set("SELINUXTYPE", policy)
	return o.Write(ctx, &it.Step.Files, configFile, h.config.String())
}

// requirePolicy refuses a policy that is not installed, with which the host would not boot.
func requirePolicy(view *tool.View, policy string) error {
	dir := "/etc/selinux/" + policy
	exists, err := view.Exists(dir + "/policy")
	if exists || err != nil {
		return err
	}
	missing := modules.Lacks("policy", fileplan.Key(dir+"/policy"), "the policy "+dir)
	missing.Advise("declare its package, such as selinux-policy-targeted or selinux-policy-default")
	return missing
}

// planLabels has the files labelled where they have none of the policy's. Enforcing without them would stop the boot.
func (h *host) planLabels(ctx context.Context, o *tool.Outline, it *modeItem, policy string) (err error) {
	it.Step.NeedsReboot, err = o.Exists(relabelFile)
	lacksLabels := h.isUnused() || policy != h.policy()
	if err != nil || it.Step.NeedsReboot || !lacksLabels {
		return err
	}
	it.Step.NeedsReboot = true
	o.Show("labels", "", "all files, at the next boot")
	return o.Write(ctx, &it.Step.Files, relabelFile, "")
}

func (h *host) planLive(o *tool.Outline, it *modeItem) {
	mode := it.Spec.Mode
	switch {
	case h.live == disabled && mode != disabled:
		it.Step.NeedsReboot = true
		o.Plan.Notice = "SELinux is off until a reboot, and after it too if the kernel's command line leaves it out"
	case h.live != disabled && mode == disabled:
		it.Step.NeedsReboot = true
		o.Plan.Notice = "SELinux is permissive until a reboot"
	case it.Step.NeedsReboot:
		// What has no labels yet would be denied.
		o.Plan.Notice = "the files are labelled at the next boot, and until then SELinux is not switched to enforcing"
	}
	switch {
	case h.live == enforcing && mode != enforcing:
		o.Show("mode", enforcing, permissive)
		it.Step.Enforce = "0"
	case h.live == permissive && mode == enforcing && !it.Step.NeedsReboot:
		o.Show("mode", permissive, enforcing)
		it.Step.Enforce = "1"
	}
}

func (k modeKind) apply(ctx context.Context, b modules.Batch[modeSpec, modeStep]) []modules.Result {
	results := tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *modeItem) {
		s.WriteFiles(ctx, it.Step.Files)
		if it.Step.Enforce != "" {
			s.Do(func() error { return os.WriteFile(k.system.Path(enforceFile), []byte(it.Step.Enforce), 0o644) })
		}
	})
	for i, it := range b.Items {
		results[i].Outputs = it.Step.outputs()
	}
	return results
}

func (k modeKind) export(ctx context.Context, env modules.Env, _ modules.ExportRequest) ([]modules.Exported, error) {
	h, err := readHost(ctx, k.system.View(env))
	if err != nil || h.config.Len() == 0 {
		return nil, err
	}
	if h.live != disabled && h.live != h.bootMode() {
		return []modules.Exported{{Note: "SELinux is " + h.live + " now, and " + h.bootMode() + " at boot"}}, nil
	}
	s := modeSpec{Mode: h.bootMode(), Policy: h.policy()}
	return []modules.Exported{{ID: "selinux", Object: modeKey, Spec: modules.JSON(s)}}, nil
}
