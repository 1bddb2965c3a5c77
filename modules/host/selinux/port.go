package selinux

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Port is the selinux_port kind.
func Port(system *tool.System) modules.Kind {
	return modules.Define(modules.Definition[portSpec, semanageLine]{
		Info:  modules.Info{Name: "selinux_port", Schema: schemas.Of("selinux_port"), Aliases: []string{"seport"}, Prune: modules.PruneDeletes},
		Check: checkPort,
		Plan: func(ctx context.Context, b modules.Batch[portSpec, semanageLine]) []modules.Plan {
			listed := sync.OnceValues(func() (map[string]string, error) { return listPorts(ctx, system) })
			return planLocal(ctx, system, b, func(o *tool.Outline, h *host, it *portItem) error { return planPort(o, h, it, listed) })
		},
		Apply: applyBySemanage[portSpec](system),
		Export: func(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
			return exportLocal(ctx, system.View(env), request, exportPorts)
		},
	})
}

type portSpec struct {
	Port     string        `json:"port"`
	Protocol string        `json:"protocol,omitempty"`
	Type     string        `json:"type,omitempty"`
	State    modules.State `json:"state,omitempty"`
}

type portItem = modules.Item[portSpec, semanageLine]

// ports spells the port or the range as semanage does. It is empty for what is neither.
func (s *portSpec) ports() string {
	firstText, lastText, isRange := strings.Cut(s.Port, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.ParseUint(firstText, 10, 16)
	last, lastErr := strconv.ParseUint(lastText, 10, 16)
	switch {
	case firstErr != nil || lastErr != nil || first == 0 || first > last:
		return ""
	case first == last:
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%d-%d", first, last)
}

func (s *portSpec) protocol() string { return cmp.Or(s.Protocol, "tcp") }

// name is of the form 2222/tcp.
func (s *portSpec) name() string { return s.ports() + "/" + s.protocol() }
func (s *portSpec) key() string  { return "selinux_port:" + s.name() }

func checkPort(it *portItem) modules.Checked {
	s := &it.Spec
	c := checkLocal(s.key(), s.State)
	switch {
	case s.ports() == "":
		c.Refuse("port", "%q is not a port from 1 to 65535, or a rising range such as 8000-8100; for several, use `for_each`", s.Port)
	case s.Type == "" && !c.Absent && !it.Waits("type"):
		c.Refuse("type", "give the port a `type`, such as http_port_t")
	}
	return c
}

// storedPorts reads lines such as "portcon tcp 2222 system_u:object_r:ssh_port_t:s0", by name.
func (h *host) storedPorts() (map[string]portSpec, error) {
	lines, err := h.localLines("ports.local")
	stored := map[string]portSpec{}
	for _, line := range lines {
		words := strings.Fields(strings.ReplaceAll(strings.ReplaceAll(line, " - ", "-"), ":", " "))
		if len(words) < 6 {
			return nil, fmt.Errorf("%s/ports.local has a line that cannot be read: %s", h.storeDir(), line)
		}
		s := portSpec{Protocol: words[1], Port: words[2], Type: words[5]}
		stored[s.name()] = s
	}
	return stored, err
}

// listPorts gives the type of each port and range that the policy names.
func listPorts(ctx context.Context, system *tool.System) (map[string]string, error) {
	out, err := system.RunExplained(ctx, "semanage", proc.Command{Argv: []string{"semanage", "port", "--list", "--noheading"}})
	types := map[string]string{}
	for line := range strings.Lines(out) {
		words := strings.Fields(strings.ReplaceAll(line, ",", " "))
		for i := 2; i < len(words); i++ {
			types[words[i]+"/"+words[1]] = words[0]
		}
	}
	return types, err
}

func planPort(o *tool.Outline, h *host, it *portItem, listed func() (map[string]string, error)) error {
	s := &it.Spec
	stored, err := h.storedPorts()
	if err != nil {
		return err
	}
	local, isLocal := stored[s.name()]
	isAsDeclared := local.Type == s.Type
	if s.State.Absent() {
		isAsDeclared = !isLocal
	}
	if isAsDeclared {
		return nil
	}
	if err := requireSemanage(o.View); err != nil {
		return err
	}
	if s.State.Absent() {
		o.Plan.Action = modules.Delete
		o.Show("type", local.Type, "")
		it.Step = semanageLine(fmt.Sprintf("port -d -p %s %s", s.protocol(), s.ports()))
		return nil
	}
	old := local.Type
	if !isLocal {
		types, err := listed()
		if err != nil {
			return err
		}
		o.Plan.Action = modules.Create
		old = types[s.name()]
	}
	verb := "-m"
	if old == "" {
		verb = "-a"
	}
	o.Show("type", old, s.Type)
	it.Step = semanageLine(fmt.Sprintf("port %s -t %s -p %s %s", verb, s.Type, s.protocol(), s.ports()))
	return nil
}

func exportPorts(h *host) (map[string]modules.Exported, error) {
	stored, err := h.storedPorts()
	all := map[string]modules.Exported{}
	for name, s := range stored {
		all[name] = modules.Exported{ID: s.protocol() + "-" + s.ports(), Object: s.key(), Spec: modules.JSON(s)}
	}
	return all, err
}
