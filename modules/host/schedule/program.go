package schedule

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// installedProgram is where a host that has no trueup of its own, or only an older one, gets one.
const installedProgram = "/usr/local/bin/trueup"

// program gives the path of the trueup that the schedule starts, and plans a copy if none would last.
// An older one will not do, since it may be unable to read what this one writes in the state directory.
func (d *draft) program(ctx context.Context) (string, error) {
	declared := d.item.Spec.Program
	if declared != "" {
		_, err := d.files.Existing("program", declared, hostfs.File)
		return declared, err
	}
	own, err := InvokedPath()
	if err != nil {
		return "", err
	}
	candidates := []string{own, installedProgram, "/usr/bin/trueup"}
	if d.have != nil {
		candidates = slices.Insert(candidates, 0, d.have.Argv[0])
	}
	for _, path := range candidates {
		_, err := d.files.Existing("program", path, hostfs.File)
		if err == nil && !d.inCache(path) && !d.isOlder(ctx, path, own) {
			return path, nil
		}
	}
	source, err := d.files.Existing("program", own, hostfs.File)
	if err != nil {
		return "", err
	}
	place, err := d.view.FindForWrite("program", installedProgram)
	if err != nil {
		return "", err
	}
	file := fileplan.File{Content: source.Node.Content, Access: fileplan.Access{Mode: "0755"}}
	return place.Path, cmp.Or(d.files.Parents(place, true), d.files.File(ctx, place, file))
}

// isOlder reports whether one trueup is known to be of an earlier release than another.
func (d *draft) isOlder(ctx context.Context, program, other string) bool {
	if program == other {
		return false
	}
	release := d.releaseOf(ctx, program)
	otherRelease := d.releaseOf(ctx, other)
	return release != nil && otherRelease != nil && release.LessThan(otherRelease)
}

// releaseOf is nil for a program that does not tell its release.
func (d *draft) releaseOf(ctx context.Context, program string) *semver.Version {
	out, err := d.view.System.Run(ctx, proc.Command{Argv: []string{program, "version"}})
	words := strings.Fields(out)
	if err != nil || len(words) < 2 {
		return nil
	}
	release, _ := semver.NewVersion(words[1]) // a build from `go build` has none
	return release
}

// InvokedPath is the path by which this program was started. That may be a link, which an upgrade points elsewhere.
func InvokedPath() (string, error) {
	own, err := os.Executable()
	invoked, _ := exec.LookPath(os.Args[0]) // the program's own path will do
	target, _ := filepath.EvalSymlinks(invoked)
	if err == nil && filepath.IsAbs(invoked) && target == own {
		return invoked, nil
	}
	return own, err
}
