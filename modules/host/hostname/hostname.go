// Package hostname holds the hostname kind, which manages the name of this host.
package hostname

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json/v2"
	"os"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the hostname kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info:   modules.Info{Name: "hostname", Schema: schemas.Of("hostname")},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

const (
	// key is that of the live name, which its effect holds.
	key      = "hostname:of this host"
	liveFile = "/proc/sys/kernel/hostname"
	bootFile = "/etc/hostname"
	maxName  = 64
)

type spec struct {
	Name  string `json:"name"`
	Hosts *bool  `json:"hosts,omitzero"`
}

type step struct {
	Files fileplan.Step `json:"files"`
	Live  bool          `json:"live,omitzero"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

var namePattern = tool.Pattern(`^(?i:[a-z0-9]([a-z0-9-]*[a-z0-9])?)(\.(?i:[a-z0-9]([a-z0-9-]*[a-z0-9])?))*$`)

func isName(name string) bool {
	isASCII := !strings.ContainsFunc(name, func(r rune) bool { return r > 127 })
	return isASCII && len(name) <= maxName && namePattern().MatchString(name)
}

func check(it *item) modules.Checked {
	c := modules.Checked{Object: key, Claims: []string{fileplan.Key(bootFile)}}
	if !it.Waits("name") && !isName(it.Spec.Name) {
		c.Refuse("name", "%q is not a host name: use up to %d letters, digits, `-` and `.`, as in web1.example.com", it.Spec.Name, maxName)
	}
	if !tool.IsFalse(it.Spec.Hosts) {
		// As a part of that file it is ordered among the file's other writers, and a fight with one is found.
		c.Object = fileplan.Key(hostsFile)
		c.Shared = true
		c.Claims = append(c.Claims, key)
	}
	return c
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) { return planName(ctx, view, it) })
}

func planName(ctx context.Context, view *tool.View, it *item) (modules.Plan, error) {
	return view.Outline(it.Resource, func(o *tool.Outline) error {
		live, err := liveName(view)
		if err != nil {
			return err
		}
		text, err := view.KnownText(ctx, bootFile)
		if err != nil {
			return err
		}
		atBoot, renamed := rename(text, it.Spec.Name)
		if live != it.Spec.Name {
			it.Step.Live = true
			o.Show("name", live, it.Spec.Name)
			o.Leave(modules.Effect{Key: key, Value: modules.JSON(it.Spec.Name)})
		}
		o.Show("at boot", atBoot, it.Spec.Name)
		// /etc/hosts is written first, while the old names can still be known.
		if !tool.IsFalse(it.Spec.Hosts) {
			if err := planHosts(ctx, o, it, []string{live, cmp.Or(atBoot, live)}); err != nil {
				return err
			}
		}
		if atBoot == it.Spec.Name {
			return nil
		}
		return o.Write(ctx, &it.Step.Files, bootFile, renamed)
	})
}

func liveName(view *tool.View) (string, error) {
	effect, isPending := view.Pending.Get(key)
	if isPending {
		var name string
		err := json.Unmarshal(effect.Value, &name)
		return name, err
	}
	data, err := view.System.ReadFile(liveFile)
	return strings.TrimSpace(string(data)), err
}

// rename gives the name that the text of /etc/hostname holds, and that text with another.
func rename(text, name string) (old, renamed string) {
	lines := tool.SplitLines(text)
	for i := range lines.Len() {
		line := strings.TrimSpace(lines.At(i))
		if line != "" && line[0] != '#' {
			lines.Set(i, name)
			return line, lines.String()
		}
	}
	lines.Insert(lines.Len(), name)
	return "", lines.String()
}

// apply writes the files first, so that the live name can always be resolved.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		s.WriteFiles(ctx, it.Step.Files)
		if it.Step.Live {
			s.Do(func() error { return k.setLive(ctx, it.Spec.Name) })
		}
	})
}

// setLive prefers the program, whose system call also works in a container that may not write to /proc/sys.
func (k kind) setLive(ctx context.Context, name string) error {
	_, err := k.system.RunExplained(ctx, "hostname", proc.Command{Argv: []string{"hostname", name}})
	if tool.IsMissing(err) {
		return os.WriteFile(k.system.Path(liveFile), []byte(name+"\n"), 0)
	}
	return err
}

// export describes the live name, if the next boot would keep it.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	live, err := liveName(view)
	if err != nil {
		return nil, err
	}
	return tool.ExportEach(request, []string{live}, func(name string) (modules.Exported, error) {
		for _, s := range []spec{{Name: name}, {Name: name, Hosts: new(false)}} {
			if isName(name) && tool.IsSettled(planName(ctx, view, &item{Resource: &modules.Resource{}, Spec: s})) {
				return modules.Exported{ID: "hostname", Object: key, Spec: modules.JSON(s)}, nil
			}
		}
		return modules.Exported{Note: "the host name " + name + " is not a valid one that " + bootFile + " holds"}, nil
	})
}
