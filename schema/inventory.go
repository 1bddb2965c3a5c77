package schema

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// Host is a machine of an inventory.
type Host struct {
	Name string
	// Groups are all that it is in, lowest in precedence first.
	Groups []string
	// Settings holds its ansible_* and trueup_* variables, which say how to reach it and are not among its Layers.
	Settings map[string]string
	Layers   []Layer
}

type inventory struct {
	file    *file
	groups  map[string]*hostGroup
	hosts   map[string]*hostGroup
	order   []string
	problem *Problems
}

// hostGroup is a group or a host: something with variables, and groups above it.
type hostGroup struct {
	parents []string
	vars    []pair
	// settings and layers are worked out once, for all the hosts below.
	settings map[string]string
	layers   []Layer
}

// LoadInventory reads hosts in the layout of Ansible's YAML inventories, with group_vars and host_vars beside the file.
func LoadInventory(path string) ([]Host, *Problems) {
	inv := &inventory{groups: map[string]*hostGroup{"all": {}}, hosts: map[string]*hostGroup{}, problem: &Problems{}}
	var err error
	inv.file, err = openYAML(path)
	_, invalid := errors.AsType[*Problem](err)
	if ext := filepath.Ext(path); ext != ".yaml" && ext != ".yml" && (invalid || err == nil && len(inv.file.docs) > 0 && inv.file.docs[0].Kind != yaml.MappingNode) {
		err = fmt.Errorf("%s: an inventory is YAML; `ansible-inventory -i FILE --list --yaml --export` converts one from INI", path)
	}
	if err != nil {
		inv.problem.Add(err)
		return nil, inv.problem
	}
	for _, doc := range inv.file.docs {
		inv.readGroups(doc, "all")
	}
	if len(inv.order) == 0 && inv.problem.Len() == 0 {
		inv.problem.Add(fmt.Errorf("the inventory %s has no host", path))
	}
	for _, name := range sortedKeys(inv.groups) {
		inv.settle(inv.groups[name], "group_vars", name)
	}
	hosts := make([]Host, len(inv.order))
	for i, name := range inv.order {
		own := inv.hosts[name]
		inv.settle(own, "host_vars", name)
		h := Host{Name: name, Groups: inv.above(own), Settings: map[string]string{}}
		for _, group := range h.Groups {
			maps.Copy(h.Settings, inv.groups[group].settings)
			h.Layers = append(h.Layers, inv.groups[group].layers...)
		}
		maps.Copy(h.Settings, own.settings)
		h.Layers = append(h.Layers, own.layers...)
		hosts[i] = h
	}
	return hosts, inv.problem
}

func openYAML(path string) (*file, error) {
	data, err := readPath(path)
	if err != nil {
		return nil, err
	}
	return parseFile(path, filepath.Dir(path), data)
}

func (inv *inventory) pairs(f *file, n *yaml.Node, what string) []pair {
	pairs, errs := f.pairs(n, what)
	for _, err := range errs {
		inv.problem.Add(err)
	}
	return pairs
}

func (inv *inventory) readGroups(n *yaml.Node, parent string) {
	for _, entry := range inv.pairs(inv.file, n, "an inventory's groups") {
		name := entry.key.Value
		if inv.groups[name] == nil {
			inv.groups[name] = &hostGroup{}
		}
		group := inv.groups[name]
		if name != "all" {
			group.parents = appendNew(group.parents, parent)
		}
		parts := inv.pairs(inv.file, entry.value, "the group "+name)
		for _, err := range checkKeys(inv.file, parts, []string{"hosts", "vars", "children"}) {
			inv.problem.Add(err)
		}
		group.vars = append(group.vars, inv.pairs(inv.file, find(parts, "vars").value, "vars")...)
		inv.readHosts(find(parts, "hosts").value, name)
		inv.readGroups(find(parts, "children").value, name)
	}
}

func (inv *inventory) readHosts(n *yaml.Node, group string) {
	var entries []pair
	if n != nil && n.Kind != yaml.MappingNode {
		for _, item := range items(n) {
			if entries = append(entries, pair{key: item}); item.Kind != yaml.ScalarNode {
				inv.problem.Add(inv.file.problem(item, "write each host as `NAME:`, with its variables below that, and no dash"))
			}
		}
	} else {
		entries = inv.pairs(inv.file, n, "hosts")
	}
	for _, entry := range entries {
		pattern, vars := entry.key.Value, inv.pairs(inv.file, entry.value, "a host's variables")
		if m := hostWithPort().FindStringSubmatch(pattern); m != nil {
			pattern, vars = m[1], slices.Insert(vars, 0, pair{&yaml.Node{Value: "ansible_port"}, &yaml.Node{Value: m[2]}})
		}
		names, err := expandRange(pattern)
		if err != nil {
			inv.problem.Add(inv.file.place(entry.key, err))
		}
		for _, name := range names {
			if inv.hosts[name] == nil {
				inv.hosts[name], inv.order = &hostGroup{}, append(inv.order, name)
			}
			host := inv.hosts[name]
			host.parents, host.vars = appendNew(host.parents, group), append(host.vars, vars...)
		}
	}
}

// hostWithPort matches NAME:PORT, where a colon in NAME can only be that of a range.
var hostWithPort = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^((?:[^:\[]|\[\w+:\w+(?::\d+)?\])+):(\d+)$`) })

// expandRange spells out web[01:20], db-[a:f] and n[0:10:2].
func expandRange(name string) ([]string, error) {
	const most = 100_000
	if !strings.Contains(name, "[") {
		return []string{name}, nil
	}
	m := regexp.MustCompile(`^(.*?)\[(?:(\d+):(\d+)|([a-z]):([a-z]))(?::(\d+))?\](.*)$`).FindStringSubmatch(name)
	if m == nil {
		return []string{name}, nil
	}
	first, _ := strconv.Atoi(m[2]) // the pattern allows only digits
	last, _ := strconv.Atoi(m[3])
	step, _ := strconv.Atoi(cmp.Or(m[6], "1"))
	format := fmt.Sprintf("%%0%dd", len(m[2]))
	if m[4] != "" {
		first, last, format = int(m[4][0]), int(m[5][0]), "%c"
	}
	rest, err := expandRange(m[7])
	if err != nil || first > last || step < 1 || last-first > most || (last-first+1)*len(rest) > most {
		return nil, cmp.Or(err, fmt.Errorf("the range in %s must rise, and name at most 100,000 hosts", name))
	}
	var names []string
	for i := first; i <= last; i += step {
		for _, suffix := range rest {
			names = append(names, m[1]+fmt.Sprintf(format, i)+suffix)
		}
	}
	return names, nil
}

// settle turns the variables of a group or a host, in the inventory and then in its files, into settings and layers.
func (inv *inventory) settle(g *hostGroup, folder, name string) {
	g.settings = map[string]string{}
	inv.addLayer(g, inv.file, g.vars)
	base := filepath.Join(inv.file.dir, folder, name)
	paths, _ := yamlFiles(base) // most have no folder
	for _, path := range append([]string{base, base + ".yml", base + ".yaml", base + ".json"}, paths...) {
		if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() || !filepath.IsLocal(name) {
			continue
		}
		f, err := openYAML(path)
		if err != nil {
			inv.problem.Add(err)
			continue
		}
		for _, doc := range f.docs {
			inv.addLayer(g, f, inv.pairs(f, doc, "a file of variables"))
		}
	}
}

func (inv *inventory) addLayer(g *hostGroup, f *file, vars []pair) {
	layer := &yaml.Node{Kind: yaml.MappingNode}
	for i, p := range vars {
		switch key := p.key.Value; {
		case strings.HasPrefix(key, "ansible_") || strings.HasPrefix(key, "trueup_"):
			if g.settings[key] = p.value.Value; !strings.Contains(key, "pass") {
				inv.standalone(f, p.value)
			}
		case find(vars[i+1:], key).key == nil:
			layer.Content = append(layer.Content, inv.standalone(f, p.key), inv.standalone(f, p.value))
		}
	}
	if len(layer.Content) > 0 {
		text, err := yaml.Marshal(layer)
		if g.layers = append(g.layers, Layer{Name: f.name, YAML: string(text)}); err != nil {
			inv.problem.Add(err)
		}
	}
}

// standalone copies a node without its aliases and comments, which may hold what is other hosts'.
func (inv *inventory) standalone(f *file, n *yaml.Node) *yaml.Node {
	n = deref(n)
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		out.Style = yaml.DoubleQuotedStyle
	}
	if n.Tag == "!!merge" {
		out.Tag = ""
	}
	if strings.Contains(n.Value, "{{") && jinjaValue().MatchString(n.Value) || n.Tag == "!vault" {
		// The line is not shown, since an inventory's may hold a password.
		inv.problem.Add(&Problem{Position: f.position(n), Message: "Jinja and vaults are Ansible's; write the value, ${{ vars.NAME }} or a secret, and for the braces themselves ${{ '{{' }}"})
	}
	for _, child := range n.Content {
		out.Content = append(out.Content, inv.standalone(f, child))
	}
	return out
}

// above lists the groups of a host: parents before their children, and otherwise by name.
func (inv *inventory) above(host *hostGroup) []string {
	depths := map[string]int{}
	var groups []string
	var depth func(name string) int
	depth = func(name string) int {
		if slices.Contains(groups, name) {
			return depths[name]
		}
		groups = append(groups, name)
		for _, parent := range inv.groups[name].parents {
			depths[name] = max(depths[name], depth(parent)+1)
		}
		return depths[name]
	}
	for _, name := range host.parents {
		depth(name)
	}
	slices.SortFunc(groups, func(a, b string) int { return cmp.Or(depths[a]-depths[b], cmp.Compare(a, b)) })
	return groups
}
