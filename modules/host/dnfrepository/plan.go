package dnfrepository

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// survey is what the files say, as pending work would leave them.
type survey struct {
	view *tool.View
	main dnf.Section
	// ids lists the repositories in the order of their files, and homes holds the first file that defines each.
	ids      []string
	homes    map[string]string
	sections map[string]dnf.Section
	// unread lists the files that this user may not read.
	unread []string
}

func (k kind) survey(ctx context.Context, env modules.Env) (*survey, error) {
	all := &survey{view: k.system.View(env), homes: map[string]string{}, sections: map[string]dnf.Section{}}
	config, err := all.view.Text(ctx, dnf.ConfigFile)
	if err != nil {
		return nil, err
	}
	all.main = dnf.MainSection(config)
	paths, err := dnf.ListFiles(all.view, dnf.RepositoriesDir, ".repo")
	for _, file := range paths {
		text, err := all.view.Text(ctx, file)
		if err != nil {
			all.unread = append(all.unread, file)
		}
		for _, section := range dnf.ParseSections(text) {
			if all.homes[section.ID] == "" && section.ID != "main" {
				all.ids = append(all.ids, section.ID)
				all.homes[section.ID] = file
				all.sections[section.ID] = section
			}
		}
	}
	return all, err
}

// draft is the plan of one repository's files as it takes shape.
type draft struct {
	*item
	*survey
	files *fileplan.Draft
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	all, err := k.survey(ctx, b.Env)
	if err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		plan, err := all.view.Planner.Draft(&it.Step, func(files *fileplan.Draft) error {
			return (&draft{item: it, survey: all, files: files}).planFiles(ctx)
		})
		if err != nil {
			return plan, err
		}
		return completed(b.Env, it, all, plan)
	})
}

// completed words the action as one on the repository, and adds the trial that an earlier run has left undone.
func completed(env modules.Env, it *item, all *survey, plan modules.Plan) (modules.Plan, error) {
	s := &it.Spec
	untried, err := s.marker(env).IsSet()
	switch {
	case plan.Action == modules.Update && s.State.Absent():
		plan.Action = modules.Delete
	case plan.Action == modules.Update && all.homes[s.Name] == "":
		plan.Action = modules.Create
	case plan.Action == "" && untried && !s.State.Absent():
		plan.Action = modules.Run
		plan.Reason = "dnf has not been able to fetch it since it changed"
	}
	return plan, err
}

func (d *draft) planFiles(ctx context.Context) error {
	s := &d.Spec
	file, err := d.chooseFile()
	if err != nil {
		return err
	}
	place, err := d.files.Locate("name", d.view.System.Path(file), true, s.State.Absent())
	if err != nil {
		return err
	}
	// The changes to a file that the spec does not name are listed with its name.
	d.files.Root = place.Path
	if file != s.path() {
		d.files.Root = path.Dir(place.Path)
	}
	oldText, err := d.files.Text(ctx, place)
	if err != nil {
		return err
	}
	newText := withoutSection(oldText, s.Name)
	if !s.State.Absent() {
		newText = edit{id: s.Name, options: s.declared(), whole: s.defines(), implied: impliedValues(s.Name, d.main)}.apply(oldText)
		if err := d.planKey(ctx); err != nil {
			return err
		}
	}
	if err := d.planText(ctx, file, place, oldText, newText); err != nil {
		return err
	}
	if strings.Contains(oldText, s.keyURL()) {
		return d.removeUnusedKey(ctx, newText)
	}
	return nil
}

// chooseFile gives the file that has the section, or is to have it.
func (d *draft) chooseFile() (string, error) {
	s := &d.Spec
	home := d.homes[s.Name]
	amends := !s.defines() && !s.State.Absent()
	isElsewhere := home != "" && home != s.path() && !d.Pruned
	switch {
	case amends && home == "":
		return "", d.lacksRepository()
	case amends && s.File == "":
		return home, nil
	case isElsewhere:
		stem := strings.TrimSuffix(path.Base(home), ".repo")
		return "", modules.Fail("name", "%s defines the repository %s; to manage it there, declare `file: %s`", home, s.Name, stem)
	case s.State.Absent():
		return s.path(), nil
	}
	settings, err := d.view.Find("name", path.Dir(dnf.ConfigFile))
	if err == nil && settings.Node == nil {
		err = &modules.Failure{Missing: fileplan.Key(settings.Path), Message: "this system has no dnf: there is no /etc/dnf"}
	}
	return s.path(), err
}

func (d *draft) lacksRepository() error {
	if d.unread != nil {
		return modules.NeedsRoot("name", "no file that can be read defines the repository %s, and %s cannot be", d.Spec.Name, d.unread[0])
	}
	failure := modules.Lacks("name", idSpace+d.Spec.Name, fmt.Sprintf("the repository %q", d.Spec.Name))
	failure.Advise("to define it, give a `baseurl`, `metalink` or `mirrorlist`")
	return failure
}

func (d *draft) planText(ctx context.Context, file string, place *hostfs.Place, oldText, newText string) error {
	absent := d.Spec.State.Absent()
	if absent && newText == oldText {
		return nil
	}
	entry, err := d.view.FindNoFollow("name", file)
	if err != nil {
		return err
	}
	// A link is emptied instead, since dnf would stumble over one that leads nowhere.
	if absent && dnf.ParseSections(newText) == nil && entry.Node.Is(hostfs.File) {
		return d.files.Remove(ctx, place)
	}
	if err := d.files.Parents(place, true); err != nil {
		return err
	}
	want := fileplan.File{Content: content.Of([]byte(newText))}
	want.Secret = !absent && (d.Secret || slices.ContainsFunc(d.Spec.declared(), isSecret))
	if want.Secret && !place.Node.Private() {
		want.Mode = "0600"
	}
	return d.files.File(ctx, place, want)
}

// planKey plans the file of the repository's own key, if it declares one.
func (d *draft) planKey(ctx context.Context) (err error) {
	s := &d.Spec
	if !s.hasOwnKey() {
		return nil
	}
	key := s.Key
	if s.KeySource != "" {
		key, err = packages.FetchKey(ctx, d.files, d.Resource, s.keyOrigin())
	}
	if err != nil {
		return err
	}
	if !packages.IsArmoured(key) {
		return modules.Fail("key_source", "rpm takes only an armoured OpenPGP public key, as `gpg --export --armor` gives it")
	}
	place, err := d.view.FindForWrite("key", s.keyPath())
	if err != nil {
		return err
	}
	if err := d.files.Parents(place, true); err != nil {
		return err
	}
	return d.files.File(ctx, place, fileplan.File{Content: content.Of([]byte(key)), Mode: "0644"})
}

// removeUnusedKey removes the repository's own key once no repository names it.
func (d *draft) removeUnusedKey(ctx context.Context, newText string) error {
	s := &d.Spec
	own, _ := findSection(newText, s.Name)
	for id, section := range d.sections {
		if id == s.Name {
			section = own
		}
		if slices.Contains(dnf.SplitList(section.Get("gpgkey")), s.keyURL()) {
			return nil
		}
	}
	place, err := d.view.FindNoFollow("key", s.keyPath())
	if err != nil {
		return err
	}
	return d.files.Remove(ctx, place)
}
