// Package timezone holds the timezone kind, which manages the time zone of this host.
package timezone

import (
	"context"
	_ "embed"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the timezone kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, fileplan.Step]{
		Info:   modules.Info{Name: "timezone", Schema: schemas.Of("timezone")},
		Check:  check,
		Plan:   k.plan,
		Apply:  fileplan.ApplyEach[spec],
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

const (
	key      = "timezone:of this host"
	zoneLink = "/etc/localtime"
	nameFile = "/etc/timezone"
	zonesDir = "/usr/share/zoneinfo/"
)

type spec struct {
	Name string `json:"name"`
}

type item = modules.Item[spec, fileplan.Step]

var namePattern = tool.Pattern(`^\w[\w+-]*(/\w[\w+-]*)*$`)

// isName leaves out "localtime", which leads back to /etc/localtime.
func isName(name string) bool { return namePattern().MatchString(name) && name != "localtime" }

func check(it *item) modules.Checked {
	c := modules.Checked{
		Object:  key,
		Claims:  []string{fileplan.Key(zoneLink)},
		Prefers: []string{"package:tzdata", "package:tzdata-legacy", fileplan.Key(nameFile)},
	}
	if !it.Waits("name") && !isName(it.Spec.Name) {
		c.Refuse("name", "%q is not the name of a time zone, such as Europe/Berlin or America/New_York", it.Spec.Name)
	}
	return c
}

func (k kind) plan(ctx context.Context, b modules.Batch[spec, fileplan.Step]) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) { return planZone(ctx, view, it) })
}

func planZone(ctx context.Context, view *tool.View, it *item) (modules.Plan, error) {
	return view.Outline(it.Resource, func(o *tool.Outline) error {
		if err := requireZone(ctx, view, it.Spec.Name); err != nil {
			return err
		}
		if err := planLink(ctx, o, it); err != nil {
			return err
		}
		return planNameFile(ctx, o, it)
	})
}

func requireZone(ctx context.Context, view *tool.View, name string) error {
	place, err := view.Find("name", zonesDir+name)
	if err != nil {
		return err
	}
	if place.Node == nil {
		missing := modules.Lacks("name", fileplan.Key(zonesDir+name), "the time zone "+name)
		missing.Advise("zones come from the package tzdata, and old names such as US/Eastern may need tzdata-legacy")
		return missing
	}
	if place.Node.Type == hostfs.Dir {
		return modules.Fail("name", "%s is a region; name one of the zones in %s", name, zonesDir+name)
	}
	data, err := view.KnownText(ctx, zonesDir+name)
	if err == nil && !strings.HasPrefix(data, "TZif") {
		return modules.Fail("name", "%s is not a time zone; name one such as Europe/Berlin", zonesDir+name)
	}
	return err
}

// zoneOf gives the zone that a node at /etc/localtime names, or else says what it is.
func zoneOf(node *hostfs.Node) string {
	if node == nil {
		return ""
	}
	if node.Type != hostfs.Link {
		return "a " + string(node.Type)
	}
	_, name, isZone := strings.Cut(node.Target, zonesDir)
	if !isZone {
		return "a link to " + node.Target
	}
	return name
}

func planLink(ctx context.Context, o *tool.Outline, it *item) error {
	return o.Edit(&it.Step, func(files *fileplan.Draft) error {
		place, err := files.Target(o.System.Path(zoneLink), false, false)
		if err != nil || zoneOf(place.Node) == it.Spec.Name {
			return err
		}
		o.Show("name", zoneOf(place.Node), it.Spec.Name)
		return files.Link(ctx, place, o.System.Path(zonesDir+it.Spec.Name), true, fileplan.Access{})
	})
}

// planNameFile keeps /etc/timezone true. It makes none, since newer systems have done away with it.
func planNameFile(ctx context.Context, o *tool.Outline, it *item) error {
	exists, err := o.Exists(nameFile)
	if !exists {
		return err
	}
	text, err := o.KnownText(ctx, nameFile)
	name := strings.TrimSpace(text)
	if err != nil || name == it.Spec.Name {
		return err
	}
	o.Show(nameFile, name, it.Spec.Name)
	return o.Write(ctx, &it.Step, nameFile, it.Spec.Name+"\n")
}

func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	place, err := view.FindNoFollow("", zoneLink)
	if err != nil || place.Node == nil {
		return nil, err
	}
	return tool.ExportEach(request, []string{zoneOf(place.Node)}, func(name string) (modules.Exported, error) {
		it := &item{Resource: &modules.Resource{}, Spec: spec{Name: name}}
		if !isName(name) || !tool.IsSettled(planZone(ctx, view, it)) {
			return modules.Exported{Note: zoneLink + " is not a link to a time zone, or " + nameFile + " names another"}, nil
		}
		return modules.Exported{ID: "timezone", Object: key, Spec: modules.JSON(it.Spec)}, nil
	})
}
