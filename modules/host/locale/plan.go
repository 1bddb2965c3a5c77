package locale

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// The folders of the sources of locales: the administrator's, and the system's.
const (
	localDir  = "/usr/local/share/i18n"
	systemDir = "/usr/share/i18n"
)

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	read := sync.OnceValues(func() (*inventory, error) { return readInventory(ctx, view) })
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			installed, err := read()
			if err != nil {
				return err
			}
			return decide(ctx, o, installed, it)
		})
	})
}

func decide(ctx context.Context, o *tool.Outline, installed *inventory, it *item) error {
	name := normal(it.Spec.Name)
	isShipped, err := o.Exists(compiledDir + "/" + name + "/LC_CTYPE")
	if err != nil {
		return err
	}
	isShipped = isShipped || isBuiltIn(name)
	// The install of the package locales generates those that debconf names.
	o.Plan.Provisional = !isShipped && o.IsPending(generator)
	switch {
	case it.Spec.State.Absent() && isShipped:
		return modules.Fail("name", "%s comes ready-made with a package; remove that instead", it.Spec.Name)
	case it.Spec.State.Absent():
		return planRemoval(ctx, o, installed, it)
	case !isShipped:
		if err := planGeneration(ctx, o, installed, it); err != nil {
			return err
		}
	}
	if it.Spec.Default {
		return planDefault(ctx, o, installed, it)
	}
	return nil
}

// isArchived reports whether the archive will hold a name.
func isArchived(view *tool.View, installed *inventory, name string) bool {
	effect, isPending := view.Pending.Get(keySpace + name)
	if isPending {
		return !effect.Gone
	}
	return installed.archived[name]
}

func planGeneration(ctx context.Context, o *tool.Outline, installed *inventory, it *item) error {
	name := normal(it.Spec.Name)
	r, isListed := installed.listed[name]
	needsListing := installed.hasGenerator && !isListed && installed.packed[name] == ""
	needsGenerating := !isArchived(o.View, installed, name)
	if !needsListing && !needsGenerating {
		return nil
	}
	if err := requireSource(o.View, it.Spec.Name); err != nil {
		return err
	}
	if !isListed {
		var err error
		r, err = findRecipe(ctx, o.View, it.Spec.Name)
		if err != nil {
			return err
		}
	}
	if needsGenerating {
		it.Step.Generate = &r
		o.Plan.Action = modules.Create
		o.Show("generated", "", it.Spec.Name)
		for _, generated := range r.names() {
			o.Leave(modules.Effect{Key: keySpace + generated, Value: modules.JSON(r)})
		}
	}
	if !needsListing {
		return nil
	}
	o.Show("listed", "", r.String())
	return o.Write(ctx, &it.Step.Files, listFile, withRecipe(installed.list, r))
}

func requireSource(view *tool.View, name string) error {
	source := "/locales/" + sourceOf(name)
	for _, dir := range []string{systemDir, localDir} {
		exists, err := view.Exists(dir + source)
		if exists || err != nil {
			return err
		}
	}
	missing := modules.Lacks("name", fileplan.Key(systemDir+source), "the source of the locale "+name)
	missing.Advise("check its spelling, and install the package locales, or on Red Hat's family " + langpackOf(name))
	return missing
}

// findRecipe takes the recipe that the system supports, or else makes one from the codeset in the name.
func findRecipe(ctx context.Context, view *tool.View, name string) (recipe, error) {
	for _, dir := range []string{localDir, systemDir} {
		supported, err := view.KnownText(ctx, dir+"/SUPPORTED")
		if err != nil {
			return recipe{}, err
		}
		if r, ok := recipesIn(supported)[normal(name)]; ok {
			return r, nil
		}
	}
	charmaps, err := view.Names(systemDir + "/charmaps")
	if err != nil {
		return recipe{}, err
	}
	base, codeset, modifier := split(name)
	for _, file := range charmaps {
		charset := strings.TrimSuffix(file, ".gz")
		if codeset != "" && normalCodeset(charset) == normalCodeset(codeset) {
			return recipe{Name: base + "." + charset + modifier, Charset: charset}, nil
		}
	}
	return recipe{}, modules.Fail("name", "%s names no character set of this system; write it as %s.UTF-8%s", name, base, modifier)
}

// withRecipe takes a recipe out of its comment in a list, or else adds it. locale-gen would misread a line that ends in CRLF.
func withRecipe(list string, r recipe) string {
	lines := tool.SplitLines(list)
	for i := range lines.Len() {
		commented, _ := parseRecipe(strings.TrimLeft(lines.At(i), "# \t"))
		if commented == r && !strings.Contains(list, "\r") {
			lines.Set(i, r.String())
			return lines.String()
		}
	}
	lines.Insert(lines.Len(), r.String())
	return lines.String()
}

func planRemoval(ctx context.Context, o *tool.Outline, installed *inventory, it *item) error {
	name := normal(it.Spec.Name)
	r, isListed := installed.listed[name]
	names := []string{name}
	if isListed {
		names = r.names()
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !isArchived(o.View, installed, name) })
	if !isListed && len(names) == 0 {
		return nil
	}
	if err := checkRemovable(o.View, installed, it.Spec.Name); err != nil {
		return err
	}
	o.Plan.Action = modules.Delete
	for _, archived := range names {
		it.Step.Delete = append(it.Step.Delete, archived)
		o.Leave(modules.Effect{Key: keySpace + archived, Gone: true})
	}
	o.Show("generated", strings.Join(names, ", "), "")
	if !isListed {
		return nil
	}
	o.Show("listed", r.String(), "")
	lines := tool.SplitLines(installed.list)
	for i := range lines.Len() {
		other, ok := parseRecipe(lines.At(i))
		if ok && slices.Contains(other.names(), name) {
			lines.Set(i, "# "+lines.At(i))
		}
	}
	return o.Write(ctx, &it.Step.Files, listFile, lines.String())
}

func checkRemovable(view *tool.View, installed *inventory, name string) error {
	for _, s := range installed.settings {
		if normal(s.lang()) == normal(name) {
			return modules.Fail("name", "%s is the default in %s; above this, declare another locale with `default: true`", name, s.path)
		}
	}
	if list, ok := installed.packed[normal(name)]; ok {
		return modules.Fail("name", "%s would generate %s again; remove its language pack instead", list, name)
	}
	place, err := view.Find("name", listFile)
	if err == nil && strings.HasSuffix(place.Path, "/SUPPORTED") {
		return modules.Fail("name", "%s is a link to the list of all locales; replace it with a list of your own", listFile)
	}
	return err
}
