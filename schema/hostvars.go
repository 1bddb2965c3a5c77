package schema

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gopkg.in/yaml.v3"
)

// Host is a machine of an inventory, with its variables.
type Host struct {
	Name string
	// Groups are all that it is in, lowest in precedence first.
	Groups []string
	// Settings holds its ansible_* and trueup_* variables, which say how to reach it and are not among its Layers.
	Settings map[string]Setting
	// Layers hold each of its other variables once, as the place that wins gives it.
	Layers []Layer
}

// Setting is the value of a variable that says how to reach a host.
type Setting struct {
	Text string
	// Fault is set if the value cannot be used. That matters only for a setting that is needed.
	Fault error
}

// varSet is the variables of one place: a file, or a group or a host in the inventory itself.
type varSet struct {
	file  *file
	pairs []pair
	// err is set if the file could not be read.
	err error
	// layers holds what the set gives, by the names that it loses to other sets. Most hosts share theirs.
	layers map[string]layerOrFault
}

type layerOrFault struct {
	layer Layer
	err   error
}

// Host works out the variables of a host. Its faults are no other host's, unless that has the same variables.
func (inv *Inventory) Host(name string) (Host, error) {
	host := Host{Name: name, Groups: inv.GroupsOf(name), Settings: map[string]Setting{}}
	taken := map[string]bool{}
	var errs []error
	for _, set := range slices.Backward(inv.setsOf(name, host.Groups)) {
		if set.err != nil {
			errs = append(errs, set.err)
			continue
		}
		var lost []string
		for _, p := range set.pairs {
			key := p.key.Value
			if taken[key] {
				lost = append(lost, key)
			} else if isSetting(key) && !isNull(p.value) {
				host.Settings[key] = set.setting(p.value)
			}
			taken[key] = true
		}
		layer, err := set.layer(lost)
		if err != nil {
			errs = append(errs, err)
		}
		if layer.Name != "" {
			host.Layers = append(host.Layers, layer)
		}
	}
	slices.Reverse(host.Layers)
	return host, errors.Join(errs...)
}

func isSetting(key string) bool {
	return strings.HasPrefix(key, "ansible_") || strings.HasPrefix(key, "trueup_")
}

// setsOf lists the places that give a host variables, in Ansible's order of precedence, lowest first. Its groups start with `all`.
func (inv *Inventory) setsOf(host string, groups []string) []*varSet {
	var sets []*varSet
	for _, group := range groups {
		sets = append(sets, inv.groups[group].inline...)
	}
	sets = append(sets, inv.fileSets("group_vars", groups[:1])...)
	sets = append(sets, inv.fileSets("group_vars", groups[1:])...)
	sets = append(sets, inv.hosts[host].inline...)
	return append(sets, inv.fileSets("host_vars", []string{host})...)
}

// fileSets reads the files of some groups or a host: beside each inventory in turn, and then beside the state.
func (inv *Inventory) fileSets(folder string, names []string) []*varSet {
	dirs := inv.dirs
	if inv.playbookDir != "" {
		dirs = append(slices.Clip(dirs), inv.playbookDir)
	}
	var sets []*varSet
	for _, dir := range dirs {
		for _, name := range names {
			base := filepath.Join(dir, folder, name)
			own, known := inv.varFiles[base]
			if !known && filepath.IsLocal(name) {
				own = inv.readVarFiles(base)
				inv.varFiles[base] = own
			}
			sets = append(sets, own...)
		}
	}
	return sets
}

// varExtensions are tried in this order.
var varExtensions = []string{"", ".yml", ".yaml", ".json"}

// readVarFiles reads the first that exists of a folder or a file with each extension.
func (inv *Inventory) readVarFiles(base string) []*varSet {
	for _, extension := range varExtensions {
		info, err := os.Stat(base + extension)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case err == nil && info.IsDir():
			return inv.readVarFolder(base + extension)
		default:
			return inv.readVarFile(base + extension)
		}
	}
	return nil
}

func (inv *Inventory) readVarFolder(dir string) []*varSet {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []*varSet{{err: err}}
	}
	var sets []*varSet
	for _, entry := range entries {
		name := entry.Name()
		path, extension := filepath.Join(dir, name), filepath.Ext(name)
		info, err := os.Stat(path)
		switch {
		case err != nil, name[0] == '.', strings.HasSuffix(name, "~"):
		case info.IsDir() && extension == "":
			sets = append(sets, inv.readVarFolder(path)...)
		case info.Mode().IsRegular() && slices.Contains(varExtensions, extension):
			sets = append(sets, inv.readVarFile(path)...)
		}
	}
	return sets
}

func (inv *Inventory) readVarFile(path string) []*varSet {
	f, err := inv.open(path)
	if err != nil {
		return []*varSet{{err: err}}
	}
	var sets []*varSet
	for _, doc := range f.docs {
		pairs, errs := f.pairs(doc, "a file of variables")
		sets = append(sets, &varSet{file: f, pairs: pairs, err: cmp.Or(errs...)})
	}
	return sets
}

func (s *varSet) setting(n *yaml.Node) Setting {
	_, err := s.standalone(n)
	return Setting{Text: n.Value, Fault: err}
}

// layer gives the set's variables, without the settings and the names that it has lost. It is the zero Layer if the set has only settings.
func (s *varSet) layer(lost []string) (Layer, error) {
	id := strings.Join(lost, "\x00")
	made, known := s.layers[id]
	if known {
		return made.layer, made.err
	}
	if s.layers == nil {
		s.layers = map[string]layerOrFault{}
	}
	made.layer, made.err = s.encode(lost)
	s.layers[id] = made
	return made.layer, made.err
}

func (s *varSet) encode(lost []string) (Layer, error) {
	if !slices.ContainsFunc(s.pairs, func(p pair) bool { return !isSetting(p.key.Value) }) {
		return Layer{}, nil
	}
	own := &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range s.pairs {
		if len(lost) > 0 && lost[0] == p.key.Value {
			lost = lost[1:]
		} else if !isSetting(p.key.Value) {
			own.Content = append(own.Content, p.key, p.value)
		}
	}
	own, err := s.standalone(own)
	if err != nil {
		return Layer{}, err
	}
	text, err := yaml.Marshal(own)
	return Layer{Name: s.file.name, YAML: string(text), Private: s.file.private}, err
}

// standalone copies a node without its aliases and comments, which may hold what is other hosts'.
func (s *varSet) standalone(n *yaml.Node) (*yaml.Node, error) {
	n = deref(n)
	// The line is not shown, since an inventory's may hold a password.
	if n.Tag == "!vault" {
		return nil, &Problem{Position: s.file.position(n), Message: noVaults}
	}
	if holdsJinja(n) {
		return nil, &Problem{Position: s.file.position(n), Message: noJinja}
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		out.Style = yaml.DoubleQuotedStyle | n.Style&yaml.TaggedStyle
	}
	if n.Tag == "!!merge" {
		out.Tag = ""
	}
	var errs []error
	for _, child := range n.Content {
		own, err := s.standalone(child)
		errs = append(errs, err)
		out.Content = append(out.Content, own)
	}
	return out, errors.Join(errs...)
}
