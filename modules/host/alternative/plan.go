package alternative

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

const usualPriority = 50

// draft is the plan of one choice as it takes shape. Its group changes along with it.
type draft struct {
	*tool.Outline
	*item
	db    database
	group *group
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	db := findDatabase(k.system)
	return b.PlanEach(ctx, func(_ context.Context, it *item) (modules.Plan, error) { return db.plan(view, it) })
}

func (db database) plan(view *tool.View, it *item) (modules.Plan, error) {
	return view.Outline(it.Resource, func(o *tool.Outline) error {
		g, err := db.read(view, it.Spec.Name)
		if err != nil {
			return err
		}
		before := *g
		d := &draft{Outline: o, item: it, db: db, group: g}
		if err := d.decide(); err != nil {
			return err
		}
		if it.Step.Commands == nil {
			return nil
		}
		o.Show("selected", before.Current, g.Current)
		if before.Link != "" && g.Link != "" {
			o.Show("mode", before.mode(), g.mode())
		}
		return d.leaveEffects(&before)
	})
}

func (d *draft) run(args ...string) {
	d.Step.Commands = append(d.Step.Commands, append([]string{d.db.program()}, args...))
}

func (d *draft) decide() error {
	s, g := &d.Spec, d.group
	if s.State.Absent() {
		return d.planRemoval()
	}
	if d.db.dir == "" {
		return modules.Lacks("name", "program:update-alternatives", "a database of alternatives")
	}
	if g.Link == "" && s.Link == "" {
		missing := modules.Lacks("name", fileplan.Key(linksDir+s.Name), "the alternative "+s.Name)
		missing.Advise("give `path` and `link` to have it made")
		return missing
	}
	if s.Path != "" {
		if err := d.planChoice(); err != nil {
			return err
		}
	}
	best, err := d.best()
	switch {
	case err != nil:
		return err
	case s.selects() && (!g.Manual || g.Current != s.Path):
		d.run("--set", s.Name, s.Path)
		g.Manual = true
		g.Current = s.Path
	case s.State == auto && (g.Manual || g.Current != best || d.Step.Commands != nil):
		d.run("--auto", s.Name)
		g.Manual = false
		g.Current = best
	case !g.Manual && d.Step.Commands != nil:
		g.Current = best
	}
	return nil
}

// best is the path that auto would choose. dpkg passes over the choices that no longer exist.
func (d *draft) best() (string, error) {
	existing := group{Current: d.group.Current}
	for _, c := range d.group.Choices {
		exists, err := d.Exists(c.Path)
		if err != nil {
			return "", err
		}
		if exists || d.db.isRedHat {
			existing.Choices = append(existing.Choices, c)
		}
	}
	return d.db.best(&existing), nil
}

func (d *draft) planRemoval() error {
	s, g := &d.Spec, d.group
	if g.choice(s.Path) == nil {
		return nil
	}
	d.Plan.Action = modules.Delete
	d.Show("path", s.Path, "")
	d.run("--remove", s.Name, s.Path)
	g.Choices = slices.DeleteFunc(slices.Clone(g.Choices), func(c choice) bool { return c.Path == s.Path })
	if g.Current != s.Path {
		return nil
	}
	best, err := d.best()
	g.Manual = false
	g.Current = best
	if best == "" {
		g.Link = ""
	}
	return err
}

// planChoice registers the choice, if it or its links are not as declared.
func (d *draft) planChoice() error {
	s, g := &d.Spec, d.group
	exists, err := d.Exists(s.Path)
	if err != nil {
		return err
	}
	if !exists {
		return modules.Lacks("path", fileplan.Key(s.Path), "the file "+s.Path)
	}
	want := d.wantedChoice()
	link := cmp.Or(s.Link, g.Link)
	if d.db.isRedHat && g.Link != "" && link != g.Link {
		return modules.Fail("link", "%s has the link %s, which alternatives cannot change; leave out `link`", s.Name, g.Link)
	}
	d.Show("link", g.Link, link)
	if err := d.checkLinks(link, want); err != nil {
		return err
	}
	if d.Plan.Changes == nil {
		return nil
	}
	d.run(installArguments(s.Name, link, want)...)
	g.Link = link
	g.Choices = slices.Clone(g.Choices)
	if g.choice(s.Path) == nil {
		g.Choices = append(g.Choices, want)
	}
	*g.choice(s.Path) = want
	return nil
}

// wantedChoice gives the choice with the declared fields, and shows how it differs.
func (d *draft) wantedChoice() choice {
	s := &d.Spec
	old := d.group.choice(s.Path)
	want := choice{Path: s.Path, Priority: usualPriority}
	oldPriority := ""
	if old == nil {
		d.Plan.Action = modules.Create
		d.Show("path", "", s.Path)
	} else {
		want = *old
		oldPriority = strconv.Itoa(old.Priority)
	}
	oldFollowers := describeFollowers(want.Followers)
	if s.Priority != nil {
		want.Priority = *s.Priority
	}
	if s.Followers != nil {
		want.Followers = sortedFollowers(s.Followers)
	}
	d.Show("priority", oldPriority, strconv.Itoa(want.Priority))
	d.Show("followers", oldFollowers, describeFollowers(want.Followers))
	return want
}

func describeFollowers(followers []follower) string {
	var words []string
	for _, f := range followers {
		words = append(words, f.Name+": "+f.Link+" to "+f.Path)
	}
	return strings.Join(words, ", ")
}

func installArguments(name, link string, c choice) []string {
	args := []string{"--install", link, name, c.Path, strconv.Itoa(c.Priority)}
	for _, f := range c.Followers {
		args = append(args, "--slave", f.Link, f.Name, f.Path)
	}
	if c.Family != "" {
		args = append(args, "--family", c.Family)
	}
	if c.Service != "" {
		args = append(args, "--initscript", c.Service)
	}
	return args
}

// checkLinks fails if something is in the way of the group's link. If nothing else changes, it shows the links that are broken.
func (d *draft) checkLinks(link string, want choice) error {
	place, err := d.FindNoFollow("link", link)
	switch {
	case err != nil:
		return err
	case place.Missing != nil:
		return modules.Lacks("link", fileplan.Key(path.Dir(link)), "the directory "+path.Dir(link))
	case place.Node != nil && place.Node.Type != hostfs.Link:
		return modules.Fail("link", "%s is a %s, which %s would not replace; remove it first", link, place.Node.Type, d.db.program())
	case d.Plan.Changes != nil:
		return nil
	}
	targets := [][2]string{{link, linksDir + d.Spec.Name}}
	for _, f := range d.Spec.Followers {
		// dpkg makes no link to a follower that does not exist.
		exists, err := d.Exists(f.Path)
		if err != nil {
			return err
		}
		if exists && d.group.Current == want.Path {
			targets = append(targets, [2]string{f.Link, linksDir + f.Name}, [2]string{linksDir + f.Name, f.Path})
		}
	}
	for _, pair := range targets {
		target, err := targetOf(d.View, pair[0])
		if err != nil {
			return err
		}
		d.Show(pair[0], target, pair[1])
	}
	return nil
}

// leaveEffects tells later plans of the group, and of where its links lead.
func (d *draft) leaveEffects(before *group) error {
	d.Leave(modules.Effect{Key: keySpace + d.Spec.Name, Value: modules.JSON(d.group)})
	// An empty target is a link that goes.
	targets := before.links(d.Spec.Name)
	for link := range targets {
		targets[link] = ""
	}
	maps.Copy(targets, d.group.links(d.Spec.Name))
	for _, link := range slices.Sorted(maps.Keys(targets)) {
		place, err := d.FindNoFollow("link", link)
		if err != nil {
			return err
		}
		effect := modules.Effect{Key: fileplan.Key(place.Path), Gone: targets[link] == ""}
		if !effect.Gone {
			effect.Value = modules.JSON(hostfs.Node{Type: hostfs.Link, Mode: 0o777, Target: d.System.Path(targets[link])})
		}
		d.Leave(effect)
	}
	return nil
}

// links gives the target of each link that the current choice has.
func (g *group) links(name string) map[string]string {
	targets := map[string]string{}
	current := g.choice(g.Current)
	if current == nil {
		return targets
	}
	for _, f := range append([]follower{{Name: name, Link: g.Link, Path: current.Path}}, current.Followers...) {
		targets[f.Link] = linksDir + f.Name
		targets[linksDir+f.Name] = f.Path
	}
	return targets
}
