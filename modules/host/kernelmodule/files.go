package kernelmodule

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// planFiles gives the module's own files whatever the others leave unsaid.
func (d *draft) planFiles(ctx context.Context) error {
	others := d.atBoot.without(d.name)
	own, err := d.ownDirectives(others)
	if err != nil {
		return err
	}
	after := slices.Concat(others, own)
	slices.SortStableFunc(after, func(a, b directive) int { return cmp.Compare(path.Base(a.file), path.Base(b.file)) })
	if err := d.checkOutcome(after); err != nil {
		return err
	}
	before := len(d.Plan.Changes)
	d.Show("at boot", d.atBoot.describe(), after.describe())
	hadFile := len(others) < len(d.atBoot)
	if len(d.Plan.Changes) == before && hadFile && d.Spec.State.Absent() {
		d.Show("files", "its own", "")
	}
	if len(d.Plan.Changes) == before {
		return nil
	}
	if !hadFile {
		d.Plan.Action = modules.Create
	}
	for _, file := range []string{optionsFile(d.name), loadFile(d.name)} {
		if err := d.planFile(ctx, file, own); err != nil {
			return err
		}
	}
	return nil
}

// describe words all that some directives bring about.
func (all directives) describe() string {
	words := []string{all.status()}
	if all.status() == string(disabled) && all.first("blacklist").file == "" {
		words = []string{"disabled but not blacklisted"}
	}
	values := map[string]string{}
	for name, s := range all.parameters() {
		values[name] = s.value
	}
	return strings.TrimSpace(strings.Join(append(words, parameterWords(values)...), " "))
}

func (d *draft) ownDirectives(others directives) (directives, error) {
	var own directives
	file := optionsFile(d.name)
	if d.Spec.isBarred() && others.first("blacklist").file == "" {
		own = append(own, directive{file: file, verb: "blacklist"})
	}
	if d.Spec.State == disabled && others.disabledBy() == "" {
		own = append(own, directive{file: file, verb: "install", rest: "/bin/false"})
	}
	if !d.Spec.isPresent() {
		return own, nil
	}
	if d.isBuiltIn {
		// Another kernel may have it as a module, so a file that it has stays.
		own = slices.DeleteFunc(slices.Clone(d.atBoot), func(o directive) bool { return o.file != loadFile(d.name) })
		return own, d.checkCommandLine()
	}
	if others.first("load").file == "" {
		own = append(own, directive{file: loadFile(d.name), verb: "load"})
	}
	if d.unmetIn(others) != "" {
		own = append(own, directive{file: file, verb: "options", rest: strings.Join(parameterWords(d.Spec.Parameters), " ")})
	}
	return own, nil
}

// unmetIn names a parameter that some directives do not give its declared value, if there is one.
func (d *draft) unmetIn(all directives) string {
	settings := all.parameters()
	for _, name := range lists.SortedKeys(d.Spec.Parameters) {
		s, isSet := settings[canonical(name)]
		if !isSet || !isSameValue(s.value, d.Spec.Parameters[name]) {
			return name
		}
	}
	return ""
}

// checkCommandLine fails unless the kernel was started with the parameters of a module that is built in. No file reaches those.
func (d *draft) checkCommandLine() error {
	if len(d.Spec.Parameters) == 0 {
		return nil
	}
	line, err := d.System.ReadFile("/proc/cmdline")
	if err != nil {
		return err
	}
	given := parseParameters(string(line))
	for _, name := range lists.SortedKeys(d.Spec.Parameters) {
		value := d.Spec.Parameters[name]
		if !isSameValue(given[d.name+"."+canonical(name)], value) {
			return modules.Fail("parameters", "%s is built into this kernel; put %[1]s.%s=%s on the kernel's command line, or set `persistent: false`",
				d.name, name, value)
		}
	}
	return nil
}

// checkOutcome fails if another file would have the last word at boot.
func (d *draft) checkOutcome(after directives) error {
	const remedy = "at the next boot; remove it there"
	barredBy := cmp.Or(after.disabledBy(), after.first("blacklist").file)
	unmet := d.unmetIn(after)
	switch {
	case d.isBuiltIn || d.Pruned:
	case d.Spec.State.Absent() && after.status() == "loaded":
		return modules.Fail("state", "%s would load %s %s, or use `state: blacklisted`", after.first("load").file, d.name, remedy)
	case d.Spec.State == disabled && after.disabledBy() == "":
		return modules.Fail("state", "%s would have its own command install %s %s", after.first("install").file, d.name, remedy)
	case d.Spec.isPresent() && barredBy != "":
		return modules.Fail("name", "%s would keep %s from loading %s", barredBy, d.name, remedy)
	case unmet != "":
		winner := after.parameters()[canonical(unmet)]
		return modules.Fail("parameters", "%s would set %s to %s %s", winner.file, unmet, winner.value, remedy)
	}
	return nil
}

// planFile writes those of the module's own directives that belong in a file, or removes it if none does.
func (d *draft) planFile(ctx context.Context, file string, own directives) error {
	var text string
	for _, line := range own {
		switch {
		case line.file != file:
		case line.verb == "load":
			text += d.name + "\n"
		default:
			text += strings.TrimSpace(line.verb+" "+d.name+" "+line.rest) + "\n"
		}
	}
	if text == "" {
		return d.Remove(ctx, &d.Step.Files, file)
	}
	return d.Write(ctx, &d.Step.Files, file, "# Managed by trueup.\n"+text)
}
