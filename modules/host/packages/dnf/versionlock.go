package dnf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
)

const (
	pluginsDir = "/etc/dnf/plugins"
	// lockPlugin holds the settings of dnf 4's plugin, which name its list.
	lockPlugin = pluginsDir + "/versionlock.conf"
	// dnf5Locks is the list of dnf5, which needs no plugin.
	dnf5Locks = "/etc/dnf/versionlock.toml"
)

// locks are the entries of dnf's list that keep a package at a version. Those that only exclude a version are no holds.
type locks struct {
	// exact holds the entries that `dnf versionlock add` writes, as NAME-EPOCH:VERSION-RELEASE, and patterns the others.
	exact    map[string]bool
	patterns []string
	// text is the whole list of dnf 4.
	text string
}

func (l *locks) add(entry string) {
	stem, isForAnyArch := strings.CutSuffix(entry, ".*")
	if isForAnyArch && exactEntry().MatchString(stem) {
		l.exact[stem] = true
	} else {
		l.patterns = append(l.patterns, entry)
	}
}

var exactEntry = tool.Pattern(`^[\w+.-]+-[0-9]+:[\w+.~^]+-[\w+.~^]+$`)

// hold reports whether some entry keeps a package at a build.
func (l *locks) hold(b build) bool {
	stem := strings.TrimSuffix(b.String(), "."+b.arch)
	return l.exact[stem] || slices.ContainsFunc(l.patterns, func(entry string) bool { return admits(entry, b) })
}

// admits reports whether an entry matches a build, in any of the forms that dnf 4 tries, or in yum's with the epoch in front.
func admits(entry string, b build) bool {
	v := rpmversion.Parse(b.version)
	epoch := cmp.Or(v.Epoch, "0") + ":"
	for _, start := range []string{b.name + "-" + epoch, b.name + "-", epoch + b.name + "-"} {
		for _, end := range []string{v.Version, v.Version + "-" + v.Release, v.Version + "-" + v.Release + "." + b.arch} {
			matches, _ := path.Match(entry, start+end) // An entry that is not valid matches nothing.
			if matches {
				return true
			}
		}
	}
	return false
}

func (m *Manager) readLocks() (*locks, error) {
	l := &locks{exact: map[string]bool{}}
	if m.isDnf5() {
		data, err := m.system.ReadFile(dnf5Locks)
		for _, entry := range dnf5Entries(string(data)) {
			l.add(entry)
		}
		return l, tool.IgnoreNotExist(err)
	}
	plugin, err := m.system.ReadFile(lockPlugin)
	list := listOf(string(plugin))
	if err != nil || list == "" {
		return l, tool.IgnoreNotExist(err)
	}
	data, err := m.system.ReadFile(list)
	l.text = string(data)
	for line := range strings.Lines(l.text) {
		entry := strings.TrimSpace(line)
		if entry != "" && entry[0] != '#' && entry[0] != '!' {
			l.add(entry)
		}
	}
	return l, tool.IgnoreNotExist(err)
}

// listOf gives the list that the settings of the plugin name. It is empty if the plugin is missing or off.
func listOf(pluginSettings string) string {
	main := MainSection(pluginSettings)
	enabled, _ := ParseBool(cmp.Or(main.Get("enabled"), "1"))
	if !enabled {
		return ""
	}
	return main.Get("locklist")
}

var tomlPair = tool.Pattern(`\b(name|key|comparator|value)\s*=\s*["']([^"']*)["']`)

// dnf5Entries gives, in the form of dnf 4, each condition of dnf5's list that asks for one version.
// It reads the keys in the order in which dnf5 writes them.
func dnf5Entries(text string) []string {
	var entries []string
	values := map[string]string{}
	for line := range strings.Lines(text) {
		code, _, _ := strings.Cut(line, "#")
		for _, pair := range tomlPair().FindAllStringSubmatch(code, -1) {
			values[pair[1]] = pair[2]
			if pair[1] == "value" && values["key"] == "evr" && values["comparator"] == "=" {
				entries = append(entries, newBuild(values["name"], pair[2], "*").String())
			}
		}
	}
	return entries
}

// hideLocks gives the arguments that have dnf 4 read a copy of its list, less the holds of some builds.
// The plan has refused the changes to held packages that were not declared.
func (m *Manager) hideLocks(s *settings, builds []build, scratch string) ([]string, error) {
	if builds == nil {
		return nil, nil
	}
	l, err := m.readLocks()
	held := slices.DeleteFunc(slices.Clone(builds), func(b build) bool { return !l.hold(b) })
	if err != nil || len(held) == 0 {
		return nil, err
	}
	if m.isDnf5() {
		return nil, fmt.Errorf("dnf5 cannot change %s while it is held; first apply `hold: false` with the version that it has", held[0].name)
	}
	var kept strings.Builder
	for line := range strings.Lines(l.text) {
		if !slices.ContainsFunc(held, func(b build) bool { return admits(strings.TrimSpace(line), b) }) {
			kept.WriteString(line)
		}
	}
	list := filepath.Join(scratch, "versionlock.list")
	err = errors.Join(
		os.WriteFile(list, []byte(kept.String()), 0o600),
		os.WriteFile(filepath.Join(scratch, "versionlock.conf"), []byte("[main]\nlocklist="+list+"\n"), 0o600),
	)
	own := cmp.Or(MainSection(s.main).Get("pluginconfpath"), pluginsDir)
	return []string{"--setopt=pluginconfpath=" + own + "," + scratch}, err
}

// CheckHold fails if dnf 4 lacks its plugin.
func (m *Manager) CheckHold(env modules.Env) error {
	if m.isDnf5() {
		return nil
	}
	plugin, err := m.system.View(env).Text(context.Background(), lockPlugin)
	if err != nil || listOf(plugin) != "" {
		return err
	}
	return &modules.Failure{
		Field:   "hold",
		Missing: modules.PathKey(lockPlugin),
		Message: "a hold needs dnf's versionlock plugin, which is missing or disabled; " +
			"declare the package python3-dnf-plugin-versionlock above this one",
	}
}

// Hold sets or lifts versionlocks. It first lifts any that is there, which may be of the version that was replaced.
func (m *Manager) Hold(ctx context.Context, env modules.Env, names []string, hold bool) error {
	if err := m.awaitLocks(ctx); err != nil {
		return err
	}
	var bare []string
	for _, name := range names {
		bare = append(bare, packages.WithoutArch(name))
	}
	verbs := []string{"delete"}
	if hold {
		verbs = append(verbs, "add")
	}
	for _, verb := range verbs {
		args := append([]string{"--cacheonly", "--disablerepo=*", "versionlock", verb}, tool.SortedSet(bare)...)
		if _, err := m.mustRun(ctx, env, call{args: args, commits: true}); err != nil {
			return err
		}
	}
	inventory, err := m.Installed(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if inventory.Packages[name].Held != hold {
			return fmt.Errorf("dnf did not change the hold of %s; look in `dnf versionlock list` for a pattern that matches it", name)
		}
	}
	return nil
}
