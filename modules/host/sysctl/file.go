package sysctl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// planFile plans the parameter's own file. It needs one only if it would otherwise have another value at boot.
func (d *draft) planFile(ctx context.Context, files *fileplan.Draft, boot settings) error {
	file, otherFile := d.fileAndAlternative()
	atBoot, isSet := boot.outcome(d.name)
	// A wrong setting of its own is mended, even if another parameter happens to overwrite it with the right value.
	if isSet && d.satisfiedBy(atBoot.value) {
		atBoot = boot.writes([]string{d.name})[0]
	}
	tooEarly := atBoot.file == otherFile && isBelowFloor(d.name, d.value)
	switch {
	case tooEarly:
		d.changes = []modules.Change{modules.Changed("at boot", "refused", d.value)}
	case !isSet:
		d.changes = []modules.Change{modules.Added("at boot", d.value)}
	case d.satisfiedBy(atBoot.value):
		return nil
	default:
		d.changes = []modules.Change{modules.Changed("at boot", atBoot.value, d.value)}
	}

	others := boot.without(fileNames(d.name))
	text := d.render(others)
	winner, _ := others.with(file, text).outcome(d.name)
	if !d.satisfiedBy(winner.value) {
		return modules.Fail("value", "%s/%s would set %s to %s at the next boot; remove it there",
			winner.dir, winner.file, d.name, winner.value)
	}
	if err := d.writeFile(ctx, files, file, text); err != nil {
		return err
	}
	return d.removeFile(ctx, files, otherFile)
}

// fileAndAlternative gives the name that the parameter's own file is to have, and the other one that it may have had.
func (d *draft) fileAndAlternative() (file, other string) {
	if comesLate(d.name, d.value) {
		return lateFileName(d.name), fileName(d.name)
	}
	return fileName(d.name), lateFileName(d.name)
}

// render gives the text of the parameter's own file.
func (d *draft) render(others settings) string {
	var text strings.Builder
	text.WriteString("# Managed by trueup.\n")
	repeated := slices.ContainsFunc(others, func(s setting) bool { return s.name == d.name && s.value == d.value })
	number := parseNumber(d.value)
	if repeated && number != nil {
		spelling := fmt.Sprintf("%#x", number)
		if spelling == d.value {
			spelling = number.String()
		}
		text.WriteString("# Another file has this setting too. " +
			"Without a second spelling, systemd would apply it in that file's turn.\n")
		fmt.Fprintf(&text, "%s = %s\n", d.name, spelling)
	}
	fmt.Fprintf(&text, "%s = %s\n", d.name, d.value)
	return text.String()
}

func (d *draft) writeFile(ctx context.Context, files *fileplan.Draft, file, text string) error {
	place, err := files.Target(d.view.System.Path(adminDir+"/"+file), true, false)
	if err != nil {
		return err
	}
	d.hadFile = place.Node != nil
	if err := files.Parents(place, true); err != nil {
		return err
	}
	return files.File(ctx, place, fileplan.File{Content: content.Of([]byte(text)), Secret: d.Secret})
}

// planRemoval removes the parameter's own file, under either name.
func (d *draft) planRemoval(ctx context.Context, files *fileplan.Draft, boot settings) error {
	for _, file := range fileNames(d.name) {
		if err := d.removeFile(ctx, files, file); err != nil {
			return err
		}
	}
	if d.hadFile {
		atBoot, _ := boot.outcome(d.name)
		d.changes = []modules.Change{modules.Removed("at boot", atBoot.value)}
	}
	return nil
}

func (d *draft) removeFile(ctx context.Context, files *fileplan.Draft, file string) error {
	place, err := d.view.FindNoFollow("name", adminDir+"/"+file)
	if err != nil || place.Node == nil {
		return err
	}
	if place.Node.Type == hostfs.Dir {
		return modules.Fail("name", "%s is a directory, not a file", place.Path)
	}
	d.hadFile = true
	return files.Remove(ctx, place)
}
