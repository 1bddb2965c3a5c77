//go:build real

package fleet

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/schema"
)

var inventorySeeds = flag.Uint64("inventories", 40, "how many inventories are compared with Ansible's reading")

// site makes inventories over so few names that every rule of precedence comes into play.
type site struct {
	*rand.Rand
	t   *testing.T
	dir string
	// values counts those given so far. Each is another, so that it shows where it came from.
	values int
}

var siteGroups = []string{"prod", "east", "web", "app", "db"}

func (s *site) pick(options ...string) string { return options[s.IntN(len(options))] }

// vars is a mapping of variables, as JSON, which is YAML too.
func (s *site) vars(more ...string) string {
	entries := more
	for _, name := range []string{"a", "b", "m", "ansible_user", "ansible_port"} {
		if s.IntN(3) > 0 {
			continue
		}
		s.values++
		value := fmt.Sprintf(`"v%d"`, s.values)
		switch {
		case name == "ansible_port":
			value = fmt.Sprint(s.values)
		case name == "m":
			value = fmt.Sprintf(`{"%s": %s}`, s.pick("x", "y"), value)
		case name == "b" && s.IntN(5) == 0:
			value = "null"
		}
		entries = append(entries, fmt.Sprintf("%q: %s", name, value))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// group writes a group, whose children are among those that come after it, so that there is no cycle.
func (s *site) group(later []string) string {
	var priority, children []string
	if s.IntN(3) == 0 {
		priority = []string{`"ansible_group_priority": ` + s.pick("0", "2", "10")}
	}
	for i, name := range later {
		if s.IntN(4) == 0 {
			children = append(children, name+": "+s.group(later[i+1:]))
		}
	}
	host := s.pick("h1", "h2", "h3", "h[1:2]", "h[:3:2]", "h3:2200", "n[a:b]", "n[08:10]")
	parts := []string{"vars: " + s.vars(priority...), fmt.Sprintf("hosts: {%q: %s}", host, s.vars()), "children: {" + strings.Join(children, ", ") + "}"}
	s.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return "{" + strings.Join(parts, ", ") + "}"
}

func (s *site) varFiles(dir string) {
	for _, base := range []string{"all", "ungrouped", "prod", "east", "web", "app", "db", "h1", "h2", "h3"} {
		folder := "group_vars"
		if base[0] == 'h' {
			folder = "host_vars"
		}
		endings := []string{".yml", ".yaml", ".json", ".txt", "/b.yml", "/a", "/c.json", "/sub/z.yaml", "/.hidden.yml", "/old.yml~", "/x.d/y.yml", "/notes.md"}
		for range s.IntN(4) {
			testbed.Write(s.t, filepath.Join(dir, folder, base+s.pick(endings...)), s.vars(), 0o644)
		}
	}
}

// write makes one or two inventories, and gives their paths.
func (s *site) write() []string {
	var paths []string
	for i := range 1 + s.IntN(2) {
		dir := filepath.Join(s.dir, fmt.Sprint("inventory", i))
		text := "all: " + s.group(siteGroups) + "\n"
		for i, name := range siteGroups {
			if s.IntN(2) == 0 {
				text += name + ": " + s.group(siteGroups[i+1:]) + "\n"
			}
		}
		testbed.Write(s.t, dir+"/hosts.yaml", text, 0o644)
		s.varFiles(dir)
		paths = append(paths, dir+"/hosts.yaml")
	}
	s.varFiles(s.dir)
	return paths
}

// listing is what `ansible-inventory --list` prints.
type listing struct {
	Meta struct {
		HostVars map[string]map[string]any `json:"hostvars"`
	} `json:"_meta"`
	Groups map[string]struct {
		Hosts    []string `json:"hosts"`
		Children []string `json:"children"`
	} `json:",embed"`
}

func (l *listing) holds(group, host string) bool {
	inChild := func(child string) bool { return l.holds(child, host) }
	return group == "all" || slices.Contains(l.Groups[group].Hosts, host) || slices.ContainsFunc(l.Groups[group].Children, inChild)
}

// variablesOf gives what a state sees of a host, through the loader, and the settings that say how it is reached.
func variablesOf(t *testing.T, h Host) map[string]any {
	const state = `resources: {all: {probe: {vars: "${{ vars }}"}}}`
	anything := func() jsontext.Value { return []byte(`{"type": "object"}`) }
	catalog := schema.Catalog{Kinds: map[string]func() jsontext.Value{"probe": anything}}
	doc, problems := schema.Load(schema.Options{Paths: []string{"-"}, Stdin: strings.NewReader(state), Layers: h.Layers, Catalog: catalog})
	if problems.Len() > 0 {
		t.Fatal(problems.Sorted())
	}
	var spec map[string]map[string]any
	testbed.Must(t, json.Unmarshal(doc.Resources[0].Spec, &spec))
	vars := spec["vars"]
	if h.User != "" {
		vars["ansible_user"] = h.User
	}
	if h.Port != "" {
		vars["ansible_port"] = testbed.Sure(strconv.Atoi(h.Port))
	}
	return vars
}

func TestRealInventoriesMeanWhatTheyMeanToAnsible(t *testing.T) {
	testbed.RequireIsolation(t)
	t.Setenv("LC_ALL", "C.UTF-8")
	t.Setenv("ANSIBLE_HOME", t.TempDir())
	for seed := range *inventorySeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			compareWithAnsible(t, &site{Rand: rand.New(rand.NewPCG(seed, 3)), t: t, dir: t.TempDir()})
		})
	}
}

func compareWithAnsible(t *testing.T, s *site) {
	paths := s.write()
	var sources []string
	for _, path := range paths {
		sources = append(sources, "-i", path)
	}
	out := testbed.Sure(exec.Command("ansible-inventory", append(sources, "--list", "--playbook-dir", s.dir)...).Output())
	var want listing
	testbed.Must(t, json.Unmarshal(out, &want))

	roster := testbed.Sure(NewRoster(nil, paths, engine.Job{Request: planfile.Request{Paths: []string{s.dir}}}))
	hosts := testbed.Sure(roster.Hosts(t.Context()))
	for name := range want.Meta.HostVars {
		testbed.Equal(t, "having "+name, slices.Contains(roster.Names, name), true)
	}
	for _, h := range hosts {
		testbed.Equal(t, "the variables of "+h.Name, string(modules.JSON(variablesOf(t, h))), string(modules.JSON(want.Meta.HostVars[h.Name])))
		for _, group := range append([]string{"all", "ungrouped"}, siteGroups...) {
			testbed.Equal(t, h.Name+" being in "+group, slices.Contains(h.Groups, group), want.holds(group, h.Name))
		}
	}

	group := hosts[s.IntN(len(hosts))].Groups[1]
	pattern := s.pick(group+"[0]", group+"[0:1]", "all:!"+group, "*:&"+group, "~.*[12a]$,"+group)
	picked, err := roster.Limit(pattern)
	if err != nil {
		return // it matches nothing in part, which Ansible only warns of
	}
	out, _ = exec.Command("ansible", append(sources, "all", "--list-hosts", "--limit", pattern)...).Output() // it fails if that leaves none
	_, listed, _ := strings.Cut(string(out), ":")
	slices.Sort(picked)
	testbed.Same(t, "--limit "+pattern, picked, slices.Sorted(strings.FieldsSeq(listed))...)
}
