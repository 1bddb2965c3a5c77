package schema

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// This file recognises what people bring along from other tools, which would otherwise pass for plain text.

// knownElsewhereAs gives our kind for its name in Ansible, Salt or Puppet.
var knownElsewhereAs = map[string]string{
	"apt": "package", "pkg": "package", "pkg.installed": "package", "apt_key": "apt_repository",
	"copy": "file", "template": "file", "get_url": "file", "file.managed": "file",
	"lineinfile": "line", "blockinfile": "block", "unarchive": "archive",
	"shell": "command", "exec": "command", "cmd.run": "command",
	"systemd": "service", "service.running": "service",
	"lxd_container": "lxd.instance", "lxd.container": "lxd.instance", "lxd_container.present": "lxd.instance",
	"lxd_container.running": "lxd.instance", "lxd_profile": "lxd.profile", "lxd_profile.present": "lxd.profile", "lxd_image.present": "lxd.image",
}

// ourValueFor words what stands here, among the options of a field, for a value of those tools.
func ourValueFor(value string, options []string) string {
	if (value == "restarted" || value == "reloaded") && slices.Contains(options, "running") {
		return "; a restart follows a change, so write `running`, and `watch` what it depends on"
	}
	if ours := map[string]string{"started": "running", "dead": "stopped", "installed": "present", "removed": "absent"}[value]; slices.Contains(options, ours) {
		return fmt.Sprintf(" (did you mean %q?)", ours)
	}
	return ""
}

const noVaults = "trueup cannot open an Ansible vault; declare what it holds under `secrets`"

// encrypted words the refusal of a file that another tool has encrypted.
func encrypted(text []byte) string {
	switch {
	case bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT")):
		return noVaults
	case bytes.Contains(text, []byte("ENC[AES256_GCM,")) && regexp.MustCompile(`(?m)^(sops|\t"sops"):`).Match(text):
		return "sops has encrypted this file; declare each value under `secrets`, as {command: [sops, -d, --extract, '[\"KEY\"]', FILE]}"
	}
	return ""
}

var (
	jinjaTag = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\{%[-+]?\s*(if|for|set|include|extends|block|macro)\s`)
	})
	jinjaValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|[^$])(\{\{ ?([a-zA-Z_]\w*)([\w.]*) ?(?:\||\}\}))`)
	})
)

// checkJinja refuses {{ NAME }} where NAME is one that the author can only have meant to be replaced. It serves
// variables and the names of objects. Content is spared, since it may well be another program's template.
func (e *evaluation) checkJinja(n *yaml.Node) error {
	if !strings.Contains(n.Value, "{{") {
		return nil
	}
	for _, m := range jinjaValue().FindAllStringSubmatch(n.Value, -1) {
		ours := map[string]string{"item": "each.value", "vars": "vars", "each": "each"}[m[2]]
		if slices.Contains(e.at.scope.keys(), m[2]) {
			ours = "vars." + m[2]
		}
		if ours != "" {
			return e.at.file.problem(n, "%s would stay as it is; write ${{ %s }}, or for the braces themselves ${{ '{{' }}", m[1], ours+m[3])
		}
	}
	return nil
}
