package cache

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// matches reports whether an installation method's patterns take in a provider.
func (s *Settings) matches(method block, p Provider) bool {
	anyOf := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			parts := strings.Split(strings.ToLower(pattern), "/")
			if len(parts) == 2 {
				parts = append([]string{s.defaultHost}, parts...)
			}
			parts[0] = strings.TrimSuffix(parts[0], ":443")
			return slices.EqualFunc(parts, []string{p.Host, p.Namespace, p.Type}, func(want, got string) bool { return want == "*" || want == got })
		})
	}
	include := method.child("include").texts
	included := len(include) == 0 || anyOf(include)
	return included && !anyOf(method.child("exclude").texts)
}

// Allows reports whether the configuration lets a provider come from its origin.
func (s *Settings) Allows(p Provider) bool {
	return s.installation == nil || slices.ContainsFunc(s.installation.body, func(method block) bool {
		return method.keys[0] == "direct" && s.matches(method, p)
	})
}

// allowsHost reports whether any provider at all may come from a host.
func (s *Settings) allowsHost(host string) bool {
	if s.Allows(Provider{host, "*", "*"}) {
		return true
	}
	for _, method := range s.installation.body {
		for _, pattern := range method.child("include").texts {
			parts := strings.Split(strings.ToLower(pattern), "/")
			n := len(parts)
			if n >= 2 && s.Allows(Provider{host, parts[n-2], parts[n-1]}) {
				return true
			}
		}
	}
	return false
}

// direct reports whether init would take a provider from its origin, and not from a mirror.
func (s *Settings) direct(p Provider) bool {
	holds := func(dir string) bool { return exists(filepath.Join(dir, p.String())) }
	if s.installation == nil {
		return !slices.ContainsFunc(s.impliedMirrors(), holds)
	}
	for _, method := range s.installation.body {
		kind := method.keys[0]
		if kind == "dev_overrides" || !s.matches(method, p) {
			continue
		}
		if kind == "filesystem_mirror" && !holds(absolute(s.dir, method.child("path").text())) {
			continue
		}
		return kind == "direct"
	}
	return false
}

// pluginDirs are the user's own folders of providers and credentials helpers.
func (s *Settings) pluginDirs() []string {
	dirs := []string{filepath.Join(s.home, ".terraform.d/plugins")}
	data := s.env.Get("XDG_DATA_HOME")
	if s.isTofu() && data != "" {
		dirs = append(dirs, filepath.Join(data, "opentofu/plugins"))
	}
	return dirs
}

// impliedMirrors are the folders that init takes for mirrors if it has no provider_installation block.
func (s *Settings) impliedMirrors() []string {
	data := cmp.Or(s.env.Get("XDG_DATA_HOME"), filepath.Join(s.home, ".local/share"))
	dirs := append([]string{filepath.Join(s.dir, "terraform.d/plugins")}, s.pluginDirs()...)
	for _, dir := range filepath.SplitList(data + ":" + cmp.Or(s.env.Get("XDG_DATA_DIRS"), "/usr/local/share:/usr/share")) {
		dirs = append(dirs, filepath.Join(dir, "terraform/plugins"))
	}
	return dirs
}

// localFolders are where the user may have packages already.
func (s *Settings) localFolders() []string {
	dirs := append(s.impliedMirrors(), filepath.Join(s.home, ".terraform.d/plugin-cache"))
	if s.pluginCache != "" {
		dirs = append(dirs, absolute(s.dir, s.pluginCache))
	}
	for _, method := range cmp.Or(s.installation, &block{}).body {
		if method.keys[0] == "filesystem_mirror" {
			dirs = append(dirs, absolute(s.dir, method.child("path").text()))
		}
	}
	return dirs
}
