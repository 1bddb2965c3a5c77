// Package selinux holds the kinds for SELinux's mode, and for the booleans, ports and permissive domains of its policy.
//
// A plan reads the local changes in the policy's store, since the programs that list them are slow.
// Each change to the store builds the policy anew, so a batch makes all of its own in one call.
package selinux

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

const (
	configFile  = "/etc/selinux/config"
	kernelDir   = "/sys/fs/selinux"
	enforceFile = kernelDir + "/enforce"
	modeKey     = "selinux:of this host"
)

// The modes.
const (
	enforcing  = "enforcing"
	permissive = "permissive"
	disabled   = "disabled"
)

// packageKeys are those of what brings a policy, or the programs that change it.
func packageKeys() []string {
	return []string{
		"package:selinux-policy-default", "package:selinux-policy-targeted", "package:selinux-policy-mls",
		"package:policycoreutils", "package:policycoreutils-python-utils",
	}
}

// host is SELinux as the kernel has it, and as its settings will be.
type host struct {
	system *tool.System
	live   string
	// config is empty if there is no such file.
	config *tool.Lines
}

func readHost(ctx context.Context, view *tool.View) (*host, error) {
	text, err := view.KnownText(ctx, configFile)
	if err != nil {
		return nil, err
	}
	h := &host{system: view.System, config: tool.SplitLines(text), live: permissive}
	enforce, err := view.System.ReadFile(enforceFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		h.live = disabled
	case err != nil:
		return nil, err
	case strings.HasPrefix(string(enforce), "1"):
		h.live = enforcing
	}
	return h, nil
}

// setting gives the value of a name in the settings, and the lines that set it.
func (h *host) setting(name string) (value string, lines []int) {
	for i := range h.config.Len() {
		if text, ok := strings.CutPrefix(strings.TrimSpace(h.config.At(i)), name+"="); ok {
			value = strings.TrimSpace(text)
			lines = append(lines, i)
		}
	}
	return value, lines
}

func (h *host) bootMode() string {
	mode, _ := h.setting("SELINUX")
	return cmp.Or(strings.ToLower(mode), disabled)
}

func (h *host) policy() string {
	policy, _ := h.setting("SELINUXTYPE")
	return cmp.Or(policy, "targeted")
}

// isUnused reports whether SELinux is off, and will be after a reboot.
func (h *host) isUnused() bool { return h.live == disabled && h.bootMode() == disabled }

func (h *host) storeDir() string { return "/var/lib/selinux/" + h.policy() + "/active" }

// requireStore fails unless the policy's store is there, and can be read.
func (h *host) requireStore() error {
	_, err := h.system.Stat(h.storeDir())
	if errors.Is(err, fs.ErrNotExist) {
		return modules.Lacks("", fileplan.Key(h.storeDir()), "the store of the SELinux policy "+h.policy())
	}
	return err
}

// localLines gives the lines of a file of the store, less its comments.
func (h *host) localLines(name string) ([]string, error) {
	data, err := h.system.ReadFile(h.storeDir() + "/" + name)
	var lines []string
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines, tool.IgnoreNotExist(err)
}

// checkLocal starts the check of a local change to the policy.
func checkLocal(key string, state modules.State) modules.Checked {
	return modules.Checked{Object: key, Absent: state.Absent(), Prefers: append(packageKeys(), modeKey, fileplan.Key(configFile))}
}

// planLocal plans a batch of local changes to the policy.
func planLocal[Spec, Step any](
	ctx context.Context, system *tool.System, b modules.Batch[Spec, Step],
	decide func(o *tool.Outline, h *host, it *modules.Item[Spec, Step]) error,
) []modules.Plan {
	view := system.View(b.Env)
	read := sync.OnceValues(func() (*host, error) { return readHost(ctx, view) })
	return b.PlanEach(ctx, func(_ context.Context, it *modules.Item[Spec, Step]) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			h, err := read()
			if err != nil || h.isUnused() {
				return err
			}
			if err := h.requireStore(); err != nil {
				return err
			}
			return decide(o, h, it)
		})
	})
}

// changing lets one program at a time change the policy. A second would wait only briefly for the store's lock.
var changing sync.Mutex

// applyTogether runs programs that do the work of a whole batch.
func applyTogether[Spec, Step any](ctx context.Context, system *tool.System, b modules.Batch[Spec, Step], commands ...proc.Command) []modules.Result {
	changing.Lock()
	defer changing.Unlock()
	failure := b.Items[0].Do(ctx, modules.ApplyLimit, func(ctx context.Context) error {
		for _, command := range commands {
			if _, err := system.RunExplained(ctx, command.Argv[0], command); err != nil {
				return err
			}
		}
		return nil
	})
	if failure != nil {
		return modules.FailResults(len(b.Items), failure)
	}
	return make([]modules.Result, len(b.Items))
}

// semanageLine is a step: the arguments of one call of semanage. The schemas admit no text that would need quotes.
type semanageLine string

func applyBySemanage[Spec any](system *tool.System) func(context.Context, modules.Batch[Spec, semanageLine]) []modules.Result {
	return func(ctx context.Context, b modules.Batch[Spec, semanageLine]) []modules.Result {
		var script []byte
		for _, it := range b.Items {
			script = append(script, it.Step+"\n"...)
		}
		return applyTogether(ctx, system, b, proc.Command{Argv: []string{"semanage", "import"}, Stdin: script})
	}
}

// requireSemanage fails unless that program will be there.
func requireSemanage(view *tool.View) error {
	for _, path := range []string{"/usr/sbin/semanage", "/usr/bin/semanage"} {
		exists, err := view.Exists(path)
		if exists || err != nil {
			return err
		}
	}
	missing := modules.Lacks("", "package:policycoreutils-python-utils", "the program semanage")
	missing.Advise("declare the package policycoreutils-python-utils")
	return missing
}

// exportLocal keeps, of the local changes that list gives by name, those that a request asks for.
func exportLocal(
	ctx context.Context, view *tool.View, request modules.ExportRequest, list func(*host) (map[string]modules.Exported, error),
) ([]modules.Exported, error) {
	h, err := readHost(ctx, view)
	if err != nil {
		return nil, err
	}
	all, err := list(h)
	if err != nil {
		return tool.ExportFailure(request, err)
	}
	names := request.Names
	if len(names) == 0 {
		names = lists.SortedKeys(all)
	}
	return tool.ExportEach(request, names, func(name string) (modules.Exported, error) {
		if exported, ok := all[name]; ok {
			return exported, nil
		}
		return modules.Exported{Note: "the policy has no local change for " + name}, nil
	})
}
