package service

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// Generators make units and drop-ins from other files each time that systemd reloads, and only then.

const (
	// generatedDir holds what they have made, as do the two folders that add ".early" and ".late" to its name.
	generatedDir = "/run/systemd/generator"
	transientDir = "/run/systemd/transient"
	scriptDir    = "/etc/init.d"
)

// localGeneratorDirs hold the generators that no package has brought.
var localGeneratorDirs = []string{"/etc/systemd/system-generators", "/usr/local/lib/systemd/system-generators"}

// generatorInputs are what the well-known generators make whole units from.
var generatorInputs = []string{"/etc/fstab", "/etc/crypttab", "/etc/containers/systemd"}

func isGenerated(file string) bool { return strings.HasPrefix(file, generatedDir) }

func (u *unit) hasGeneratedFiles() bool {
	return isGenerated(u.fragment) || slices.ContainsFunc(u.dropIns, isGenerated)
}

// generatorEnables reports whether a generator has another unit pull this one in. No command undoes that.
func generatorEnables(unit string) bool {
	return linkedUnits(generatedDir + "*")[unit]
}

// linkedUnits gives the units that the folders matching a pattern have links to, in .wants, .requires and .upholds.
func linkedUnits(pattern string) map[string]bool {
	linked := map[string]bool{}
	links, _ := filepath.Glob(pattern + "/*.[wru]*s/*") // the pattern is valid
	for _, link := range links {
		linked[filepath.Base(link)] = true
	}
	return linked
}

// mayGenerate reports whether a reload may bring units that systemd does not have now.
// What a local generator reads is unknown, so for those a trigger is the sign.
func (d disk) mayGenerate(triggered bool) bool {
	if slices.ContainsFunc(slices.Concat(generatorInputs, localGeneratorDirs), d.changedSinceReload) {
		return true
	}
	return triggered && slices.ContainsFunc(localGeneratorDirs, func(dir string) bool {
		generators, _ := filepath.Glob(dir + "/*") // the pattern is valid
		return generators != nil
	})
}

func (d disk) changedSinceReload(path string) bool {
	if d.pending(path) || len(d.env.Pending.Children(fileplan.Key(path+"/"))) > 0 {
		return true
	}
	input, err := os.Stat(path)
	if err != nil {
		return false
	}
	output, err := os.Stat(generatedDir)
	return err == nil && input.ModTime().After(output.ModTime())
}

// scriptPaths are the init scripts from which a unit could be made.
func scriptPaths(unit string) []string {
	name, isService := strings.CutSuffix(unit, ".service")
	if !isService || templateOf(unit) != "" {
		return nil
	}
	return []string{scriptDir + "/" + name, scriptDir + "/" + name + ".sh"}
}

// script gives the path of the init script from which systemd makes a unit, or "".
func (d disk) script(unit string) (string, error) {
	for _, path := range scriptPaths(unit) {
		place, err := d.Locate("name", path, true, true)
		if err != nil {
			return "", err
		}
		if place.Node != nil && place.Node.Type == hostfs.File && place.Node.Mode&0o100 != 0 && supportsScripts() {
			return path, nil
		}
	}
	return "", nil
}

func supportsScripts() bool {
	_, err := os.Stat("/lib/systemd/system-generators/systemd-sysv-generator")
	return err == nil
}

func (u *unit) isScript() bool { return strings.HasPrefix(u.source, scriptDir+"/") }

// scriptState is the state of an init script's file. systemd itself only calls it generated.
func scriptState(script string) string {
	starts, _ := filepath.Glob("/etc/rc[2-5].d/S[0-9][0-9]" + filepath.Base(script)) // no match is the answer
	if starts != nil {
		return "enabled"
	}
	return "disabled"
}
