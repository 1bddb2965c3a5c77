package service

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Generators make units and drop-ins from other files each time that systemd reloads, and only then.

// localGeneratorDirs hold the generators that no package has brought.
var localGeneratorDirs = []string{"/etc/systemd/system-generators", "/usr/local/lib/systemd/system-generators"}

// generatorInputs are what the well-known generators make whole units from.
var generatorInputs = []string{"/etc/fstab", "/etc/crypttab", "/etc/containers/systemd"}

func (l *layout) isGenerated(path string) bool { return strings.HasPrefix(path, l.generatedDir) }

func (l *layout) hasGeneratedFiles(u *unit) bool {
	return l.isGenerated(u.fragmentPath) || slices.ContainsFunc(u.dropInPaths, l.isGenerated)
}

// generatorEnables reports whether a generator has another unit pull this one in. No command undoes that.
func (f unitFiles) generatorEnables(name string) bool {
	return linkedUnits(f.System, f.generatedDir+"*")[name]
}

// linkedUnits gives the units that the folders matching some patterns have links to, in .wants, .requires and .upholds.
func linkedUnits(system *tool.System, patterns ...string) map[string]bool {
	linked := map[string]bool{}
	for _, pattern := range patterns {
		for _, link := range system.Glob(pattern + "/*.[wru]*s/*") {
			linked[filepath.Base(link)] = true
		}
	}
	return linked
}

// mayGenerate reports whether a reload may bring units that systemd does not have now.
// What a local generator reads is unknown, so for those a trigger is the sign.
func (f unitFiles) mayGenerate(triggered bool) bool {
	if f.isUsers() {
		return f.changedSinceReload(f.containersDir)
	}
	if slices.ContainsFunc(slices.Concat(generatorInputs, localGeneratorDirs), f.changedSinceReload) {
		return true
	}
	hasGenerators := func(dir string) bool { return f.System.Glob(dir+"/*") != nil }
	return triggered && slices.ContainsFunc(localGeneratorDirs, hasGenerators)
}

func (f unitFiles) changedSinceReload(path string) bool {
	if f.IsPending(path) || f.HasPendingIn(path) {
		return true
	}
	input, err := f.System.Stat(path)
	if err != nil {
		return false
	}
	output, err := f.System.Stat(f.generatedDir)
	return err == nil && input.ModTime().After(output.ModTime())
}
