package alternative

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// database is where a system records its groups. dpkg's and Red Hat's have the same format, and their programs the same commands.
type database struct {
	// dir is empty on a system that has none.
	dir      string
	isRedHat bool
}

func findDatabase(system *tool.System) database {
	for _, db := range []database{
		{dir: "/var/lib/dpkg/alternatives"},
		{dir: "/etc/alternatives-admindir", isRedHat: true},
		{dir: "/var/lib/alternatives", isRedHat: true},
	} {
		if _, err := system.Stat(db.dir); !errors.Is(err, fs.ErrNotExist) {
			return db
		}
	}
	return database{}
}

func (db database) program() string {
	if db.isRedHat {
		return "alternatives"
	}
	return "update-alternatives"
}

// group is a common name and its choices. One that does not exist has no Link.
type group struct {
	Manual  bool     `json:"manual"`
	Link    string   `json:"link"`
	Choices []choice `json:"choices"`
	// Current is where its link in /etc/alternatives leads.
	Current string `json:"-"`
}

type choice struct {
	Path     string `json:"path"`
	Priority int    `json:"priority"`
	// Followers are sorted by name.
	Followers []follower `json:"followers,omitempty"`
	// Family and Service are Red Hat's.
	Family  string `json:"family,omitempty"`
	Service string `json:"service,omitempty"`
}

// choice is nil if the group has none with that path.
func (g *group) choice(path string) *choice {
	i := slices.IndexFunc(g.Choices, func(c choice) bool { return c.Path == path })
	if i < 0 {
		return nil
	}
	return &g.Choices[i]
}

func (g *group) mode() string {
	if g.Manual {
		return "manual"
	}
	return "auto"
}

// best is the path with the highest priority. In a tie dpkg keeps the current one, and Red Hat takes the first.
func (db database) best(g *group) string {
	var best *choice
	if !db.isRedHat {
		best = g.choice(g.Current)
	}
	for i := range g.Choices {
		if best == nil || g.Choices[i].Priority > best.Priority {
			best = &g.Choices[i]
		}
	}
	if best == nil {
		return ""
	}
	return best.Path
}

// read gives a group as pending work would leave it.
func (db database) read(view *tool.View, name string) (*group, error) {
	g := &group{}
	var err error
	effect, isPending := view.Pending.Get(keySpace + name)
	if isPending {
		err = json.Unmarshal(effect.Value, g)
	} else if db.dir != "" {
		err = g.load(view.System, db.dir+"/"+name)
	}
	if err != nil {
		return nil, err
	}
	g.Current, err = targetOf(view, linksDir+name)
	return g, err
}

// targetOf is empty for what is not a link.
func targetOf(view *tool.View, link string) (string, error) {
	place, err := view.FindNoFollow("name", link)
	if err != nil || place.Node == nil {
		return "", err
	}
	return strings.TrimPrefix(place.Node.Target, view.System.Root), nil
}

// priorityLine matches a priority, which on Red Hat may have a family before it and a service after it.
var priorityLine = tool.Pattern(`^(?:@([^@]+)@)?(-?\d+)\s*(.*)$`)

// load reads a record: the mode, the link, a name and a link for each follower, and an empty line.
// Then each choice has its path, its priority, and a line for each follower, which may be empty.
func (g *group) load(system *tool.System, file string) error {
	data, err := system.ReadFile(file)
	if err != nil {
		return tool.IgnoreNotExist(err)
	}
	lines := strings.Split(string(data), "\n")
	next := func() string {
		if len(lines) == 0 {
			return ""
		}
		line := lines[0]
		lines = lines[1:]
		return line
	}
	damaged := fmt.Errorf("%s is damaged; remove it, and register its choices again", file)
	mode := next()
	g.Manual = mode == "manual"
	g.Link = next()
	if mode != g.mode() || g.Link == "" {
		return damaged
	}
	var followers []follower
	for name := next(); name != ""; name = next() {
		followers = append(followers, follower{Name: name, Link: next()})
	}
	for path := next(); path != ""; path = next() {
		parts := priorityLine().FindStringSubmatch(next())
		if parts == nil {
			return damaged
		}
		c := choice{Path: path, Family: parts[1], Service: parts[3]}
		c.Priority, _ = strconv.Atoi(parts[2]) // The pattern admits only numbers.
		for _, f := range followers {
			f.Path = next()
			if f.Path != "" {
				c.Followers = append(c.Followers, f)
			}
		}
		c.Followers = sortedFollowers(c.Followers)
		g.Choices = append(g.Choices, c)
	}
	return nil
}

func sortedFollowers(followers []follower) []follower {
	return slices.SortedFunc(slices.Values(followers), func(a, b follower) int { return strings.Compare(a.Name, b.Name) })
}

// manualGroups names those in which a choice has been selected.
func (db database) manualGroups(view *tool.View) []string {
	if db.dir == "" {
		return nil
	}
	var names []string
	for _, file := range view.System.Glob(db.dir + "/*") {
		var g group
		err := g.load(view.System, file)
		if err == nil && g.Manual {
			names = append(names, strings.TrimPrefix(file, db.dir+"/"))
		}
	}
	return names
}
