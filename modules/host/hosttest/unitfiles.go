package hosttest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

const (
	adminUnitDir     = "/etc/systemd/system"
	runtimeUnitDir   = "/run/systemd/system"
	generatedUnitDir = "/run/systemd/generator"
)

// unitFile is what systemd has read of a unit.
type unitFile struct {
	id        string
	loadState string
	path      string
	dropIns   []string
	// script is the init script that the unit is made from, if any.
	script string
	// text is that of the file and then of its drop-ins.
	text string
}

// values lists the words of all the assignments to a key.
func (f *unitFile) values(key string) []string {
	var words []string
	for line := range strings.Lines(f.text) {
		value, found := strings.CutPrefix(line, key+"=")
		if found {
			words = append(words, strings.Fields(value)...)
		}
	}
	return words
}

// value is the last word that is assigned to a key.
func (f *unitFile) value(key string) string {
	words := f.values(key)
	if words == nil {
		return ""
	}
	return words[len(words)-1]
}

func (f *unitFile) isSet(key string) bool { return f.value(key) == "yes" }

// socketService is empty for anything but a socket.
func (f *unitFile) socketService() string {
	stem, found := strings.CutSuffix(f.id, ".socket")
	if found {
		return stem + ".service"
	}
	return ""
}

// readUnit reads the files of a unit, or of the one behind an alias, as they are now.
func (s *Systemd) readUnit(name string) *unitFile {
	m := s.machine
	file := &unitFile{id: name, loadState: "loaded", path: s.findUnitFile(name)}
	target, _ := os.Readlink(m.Path(file.path))
	switch {
	case file.path == "":
		return s.readScript(name)
	case target == os.DevNull:
		file.loadState = "masked"
		return file
	case target != "" && path.Base(target) != path.Base(file.path):
		return s.readUnit(path.Base(target))
	}
	file.dropIns = m.System.Glob(s.adminDir + "/" + name + ".d/*.conf")
	file.text = s.readAll(file)
	return file
}

func (s *Systemd) readAll(file *unitFile) string {
	text := s.machine.Read(file.path)
	for _, dropIn := range file.dropIns {
		text += "\n" + s.machine.Read(dropIn)
	}
	return text
}

// hasChanged looks only at the files that were read, so like systemd it misses a new folder of drop-ins.
func (s *Systemd) hasChanged(file *unitFile) bool {
	return file.loadState == "loaded" && file.script == "" && s.readAll(file) != file.text
}

// findUnitFile gives the path of a unit's own file, or else of its template's. It is empty if there is neither.
func (s *Systemd) findUnitFile(name string) string {
	names := []string{name}
	prefix, _, found := strings.Cut(name, "@")
	if found {
		names = append(names, prefix+"@"+path.Ext(name))
	}
	for _, name := range names {
		for _, dir := range s.unitDirs {
			if s.machine.Exists(dir + "/" + name) {
				return dir + "/" + name
			}
		}
	}
	return ""
}

func (s *Systemd) readScript(name string) *unitFile {
	script := "/etc/init.d/" + strings.TrimSuffix(name, ".service")
	if !s.machine.Exists(script) {
		return &unitFile{id: name, loadState: "not-found"}
	}
	return &unitFile{id: name, loadState: "loaded", path: generatedUnitDir + ".late/" + name, script: script}
}

// links gives the paths of the links that enable a unit, below one of the folders of units.
func (f *unitFile) links(dir string) []string {
	if f.script != "" {
		return []string{"/etc/rc2.d/S01" + path.Base(f.script)}
	}
	var links []string
	for _, target := range f.values("WantedBy") {
		links = append(links, dir+"/"+target+".wants/"+f.id)
	}
	for _, alias := range f.values("Alias") {
		links = append(links, dir+"/"+alias)
	}
	return links
}

func (s *Systemd) fileState(file *unitFile) string {
	isLinkedIn := func(dir string) bool { return slices.ContainsFunc(file.links(dir), s.machine.Exists) }
	switch {
	case file.loadState == "not-found":
		return ""
	case file.loadState == "masked" && path.Dir(file.path) == runtimeUnitDir:
		return "masked-runtime"
	case file.loadState == "masked":
		return "masked"
	case strings.HasPrefix(file.path, generatedUnitDir):
		return "generated"
	case isLinkedIn(s.adminDir):
		return "enabled"
	case isLinkedIn(runtimeUnitDir) || isLinkedIn(generatedUnitDir):
		return "enabled-runtime"
	case file.links(s.adminDir) != nil:
		return "disabled"
	case file.values("Also") != nil:
		return "indirect"
	}
	return "static"
}

// isEnabled prints each unit's state. It succeeds if any is in a state in which the unit may be started at boot.
func (s *Systemd) isEnabled(stdout io.Writer, names []string) error {
	var outcome error = &Exit{Code: 1}
	for _, name := range names {
		state := s.fileState(s.readUnit(name))
		if state == "" {
			return exitf(1, "Failed to get unit file state for %s: No such file or directory", name)
		}
		if _, err := fmt.Fprintln(stdout, state); err != nil {
			return err
		}
		if state != "disabled" && !strings.HasPrefix(state, "masked") {
			outcome = nil
		}
	}
	return outcome
}

func (s *Systemd) listUnitFiles(stdout io.Writer, states []string) error {
	var names []string
	for _, dir := range s.unitDirs {
		for _, file := range s.machine.System.Glob(dir + "/*.*") {
			names = append(names, path.Base(file))
		}
	}
	for _, name := range tool.SortedSet(names) {
		isFolder := strings.HasSuffix(name, ".d") || strings.HasSuffix(name, ".wants")
		if isFolder {
			continue
		}
		file := s.readUnit(name)
		state := s.fileState(file)
		if file.id != name || !slices.Contains(states, state) {
			continue
		}
		if _, err := fmt.Fprintln(stdout, name, state, "enabled"); err != nil {
			return err
		}
	}
	return nil
}

// changeLinks carries out enable, disable, mask or unmask.
func (s *Systemd) changeLinks(verb, name string, runtime bool) error {
	m := s.machine
	dir := s.adminDir
	if runtime {
		dir = runtimeUnitDir
	}
	mask := dir + "/" + name
	target, _ := os.Readlink(m.Path(mask))
	isMasked := target == os.DevNull
	switch {
	case verb == "enable" || verb == "disable":
		return s.setEnabled(s.readUnit(name), dir, verb == "enable")
	case verb == "unmask" && isMasked:
		m.Remove(mask)
	case verb == "mask" && !isMasked && m.Exists(mask):
		return exitf(1, "Failed to mask unit: File %s already exists.", mask)
	case verb == "mask" && !isMasked:
		m.Link(mask, os.DevNull)
	}
	return nil
}

func (s *Systemd) setEnabled(file *unitFile, dir string, enabled bool) error {
	m := s.machine
	switch {
	case enabled && file.loadState == "not-found":
		return exitf(1, "Failed to enable unit: Unit file %s does not exist.", file.id)
	case enabled && file.loadState == "masked":
		return exitf(1, "Failed to enable unit: Unit file %s is masked.", file.path)
	}
	for _, link := range file.links(dir) {
		m.Remove(link)
		if enabled {
			m.Link(link, cmp.Or(file.script, file.path))
		}
	}
	// Disabling also removes the link to a unit whose file is outside the folders of units.
	target, _ := os.Readlink(m.Path(dir + "/" + file.id))
	if !enabled && target != "" && target != os.DevNull {
		m.Remove(dir + "/" + file.id)
	}
	for _, other := range file.values("Also") {
		if err := s.setEnabled(s.readUnit(other), dir, enabled); err != nil {
			return err
		}
	}
	return nil
}
