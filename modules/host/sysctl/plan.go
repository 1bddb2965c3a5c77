package sysctl

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one parameter as it takes shape.
type draft struct {
	*item
	name, value string
	changes     []modules.Change
	// provisional is set if pending work may or may not change the live value.
	provisional bool
	// hadFile is set if it has a file of its own already, under either name.
	hadFile bool
}

func plan(ctx context.Context, b batch) []modules.Plan {
	p := fileplan.New(b.Env)
	boot := sync.OnceValues(func() (settings, error) { return readBoot(ctx, p) })
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		d := &draft{item: it, name: canonical(it.Spec.Name), value: it.Spec.value()}
		plan, err := p.Draft(&it.Step.Files, func(files *fileplan.Draft) error {
			if !it.Spec.persists() && !it.Spec.State.Absent() {
				return nil
			}
			all, err := boot()
			if err != nil {
				return err
			}
			return d.planBoot(ctx, files, all)
		})
		if err == nil && !it.Spec.State.Absent() {
			err = d.planLive(b.Pending)
		}
		if it.Step.Live {
			plan.Effects = append(plan.Effects, modules.Effect{Key: space + d.name, Value: modules.JSON(d.value)})
		}
		switch {
		case d.changes == nil:
		case it.Spec.State.Absent():
			plan.Action = modules.Delete
		case d.hadFile || plan.Action == "":
			plan.Action = modules.Update
		}
		plan.Changes, plan.Provisional = d.changes, d.provisional
		return plan, err
	})
}

// isAction reports whether a parameter can only be written, as net.ipv4.route.flush.
func isAction(name string) bool {
	info, err := os.Stat(livePath(name))
	return err == nil && info.Mode().Perm()&0o444 == 0
}

func readLive(name string) (string, error) {
	data, err := os.ReadFile(livePath(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", &modules.Failure{Field: "name", Missing: space + canonical(name), Message: "the kernel has no parameter " + name + "; is its module loaded?"}
	case errors.Is(err, unix.EIO): // a secret that has not been set
		return "", nil
	}
	return tidy(string(data)), err
}

// planLive plans the write to the kernel. It comes after planBoot.
func (d *draft) planLive(pending *modules.Pending) error {
	change := modules.Added("value", d.value)
	if isAction(d.name) {
		if !d.Spec.persists() {
			return modules.Fail("name", "%s keeps no value, but acts each time that it is written; use a `command`", d.name)
		}
		d.Step.Live = d.changes != nil
	} else {
		live, err := readLive(d.name)
		if err != nil {
			return err
		}
		if err := checkValue(d.name, live, d.value); err != nil {
			return modules.Fail("value", "%v", err)
		}
		live = d.afterCauses(live, pending)
		d.Step.Live = !satisfies(d.name, live, d.value)
		change.From = &live
	}
	if !d.Step.Live {
		return nil
	}
	d.changes = slices.Insert(d.changes, 0, change)
	if err := unix.Access(livePath(d.name), unix.W_OK); err != nil && os.Geteuid() == 0 {
		return modules.Fail("name", "%s cannot be changed here (%v); in a container, most parameters belong to the host", d.Spec.Name, err)
	}
	return nil
}

// afterCauses gives the live value as pending writes to other parameters would leave it.
func (d *draft) afterCauses(live string, pending *modules.Pending) string {
	for _, c := range couplings(d.name) {
		effect, _ := pending.Get(space + c.cause)
		var written string
		switch err := json.Unmarshal(effect.Value, &written); {
		case err != nil: // nothing is pending
		case c.how == seeds:
			d.provisional = true
		default:
			live = c.result(written)
		}
	}
	return live
}

// planBoot plans the parameter's own file, which it needs only if the other files would leave it with another value at boot.
func (d *draft) planBoot(ctx context.Context, files *fileplan.Draft, all settings) error {
	have, named := all.outcome(d.name)
	if d.Spec.State.Absent() {
		err := d.removeFiles(ctx, files, fileNames(d.name))
		if d.hadFile {
			d.changes = []modules.Change{modules.Removed("at boot", have.value)}
		}
		return err
	}
	file, other := fileName(d.name), lateFileName(d.name)
	if comesLate(d.name, d.value) {
		file, other = other, file
	}
	// A wrong setting of its own is mended, even if another parameter happens to overwrite it.
	if named && satisfies(d.name, have.value, d.value) {
		have = all.writes([]string{d.name})[0]
	}
	tooEarly := have.file == other && isBelowFloor(d.name, d.value)
	if named && satisfies(d.name, have.value, d.value) && !tooEarly {
		return nil
	}
	others := all.without(fileNames(d.name))
	text := d.render(others)
	after, _ := others.with(file, text).outcome(d.name)
	if !satisfies(d.name, after.value, d.value) {
		return modules.Fail("value", "%s/%s would set %s to %s at the next boot; remove it there", after.dir, after.file, d.name, after.value)
	}
	change := modules.Added("at boot", d.value)
	if tooEarly {
		change.From = new("refused")
	} else if named {
		change.From = &have.value
	}
	d.changes = []modules.Change{change}
	place, err := files.Target(adminDir+"/"+file, true, false)
	if err != nil {
		return err
	}
	d.hadFile = place.Node != nil
	if err := files.Parents(place, true); err != nil {
		return err
	}
	if err := files.File(ctx, place, fileplan.File{Content: content.Of([]byte(text)), Secret: d.Secret}); err != nil {
		return err
	}
	return d.removeFiles(ctx, files, []string{other})
}

// render gives the text of the parameter's own file.
func (d *draft) render(others settings) string {
	var text strings.Builder
	text.WriteString("# Managed by trueup.\n")
	repeated := slices.ContainsFunc(others, func(s setting) bool { return s.name == d.name && s.value == d.value })
	n := parseNumber(d.value)
	if repeated && n != nil {
		spelling := fmt.Sprintf("%#x", n)
		if spelling == d.value {
			spelling = n.String()
		}
		text.WriteString("# Another file has this setting too. Without a second spelling, systemd would apply it in that file's turn.\n")
		fmt.Fprintf(&text, "%s = %s\n", d.name, spelling)
	}
	fmt.Fprintf(&text, "%s = %s\n", d.name, d.value)
	return text.String()
}

func (d *draft) removeFiles(ctx context.Context, files *fileplan.Draft, names []string) error {
	for _, name := range names {
		place, err := files.Locate("name", adminDir+"/"+name, false, true)
		switch {
		case err != nil:
			return err
		case place.Node == nil:
			continue
		case place.Node.Type == hostfs.Dir:
			return modules.Fail("name", "%s is a directory, not a file", place.Path)
		}
		d.hadFile = true
		if err := files.Remove(ctx, place); err != nil {
			return err
		}
	}
	return nil
}
