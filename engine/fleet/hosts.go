// Package fleet runs a state on other machines, through the user's ssh or through
// LXD. It sends this program, and then speaks to it over standard input and output.
package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// Host is a machine, and the way to it.
type Host struct {
	Name   string
	Groups []string
	Layers []schema.Layer

	// Instance is set for an LXD instance, with its Connection and Project. Anything else is reached by ssh.
	Instance, Connection, Project string
	Address, User, Port, Key      string
	Sudo                          bool
}

// ParseHost reads ssh://[USER@]HOST[:PORT], the same without ssh://, or lxd://[CONNECTION:]NAME[?project=NAME].
func ParseHost(given string) (Host, error) {
	if rest, ok := strings.CutPrefix(given, "lxd://"); ok {
		h := Host{}
		h.Name, h.Project, _ = strings.Cut(rest, "?project=")
		if connection, instance, named := strings.Cut(h.Name, ":"); named {
			h.Connection, h.Instance = connection, instance
		} else {
			h.Instance = h.Name
		}
		if h.Instance == "" {
			return h, fmt.Errorf("%q names no instance", given)
		}
		return h, nil
	}
	u, err := url.Parse("ssh://" + strings.TrimPrefix(given, "ssh://"))
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return Host{}, fmt.Errorf("%q is no host; write ssh://[USER@]HOST[:PORT] or lxd://[CONNECTION:]NAME", given)
	}
	if _, hasPassword := u.User.Password(); hasPassword {
		return Host{}, fmt.Errorf("the host %s has a password; use a key, since nothing prompts", u.Host)
	}
	return Host{Name: u.Host, Address: u.Hostname(), User: u.User.Username(), Port: u.Port()}, nil
}

// FromInventory finds the way to a host of an inventory in its settings.
func FromInventory(entry schema.Host) (Host, error) {
	s := entry.Settings
	if err := checkSettings(s); err != nil {
		return Host{}, fmt.Errorf("%s: %w", entry.Name, err)
	}
	address := cmp.Or(s["ansible_host"], s["ansible_ssh_host"], entry.Name)
	if strings.Count(address, ":") > 1 && !strings.Contains(address, "/") && address[0] != '[' {
		address = "[" + address + "]"
	}
	switch connection := s["ansible_connection"]; {
	case strings.HasSuffix(connection, "lxd"):
		address = "lxd://" + address
	case !slices.Contains([]string{"", "ssh", "smart", "ansible.builtin.ssh"}, connection) && s["trueup_host"] == "":
		return Host{}, fmt.Errorf("%s: ansible_connection %q is not supported; hosts are reached by ssh or lxd", entry.Name, connection)
	}
	h, err := ParseHost(cmp.Or(s["trueup_host"], address))
	if err != nil {
		return h, fmt.Errorf("%s: %w", entry.Name, err)
	}
	h.Name, h.Groups, h.Layers, h.Key = entry.Name, entry.Groups, entry.Layers, cmp.Or(s["ansible_ssh_private_key_file"], s["ansible_private_key_file"])
	h.User, h.Port = cmp.Or(h.User, s["ansible_user"], s["ansible_ssh_user"]), cmp.Or(h.Port, s["ansible_port"], s["ansible_ssh_port"])
	h.Sudo = slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(s["ansible_become"]))
	if _, err := strconv.ParseUint(cmp.Or(h.Port, "22"), 10, 16); err != nil {
		return h, fmt.Errorf("%s: %q is no port", entry.Name, h.Port)
	}
	h.Connection, h.Project = cmp.Or(h.Connection, s["ansible_lxd_remote"]), cmp.Or(h.Project, s["ansible_lxd_project"])
	return h, nil
}

// checkSettings refuses those that would take Ansible to another machine or user than they take trueup.
func checkSettings(s map[string]string) error {
	for _, key := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_executable"} {
		if s[key] != "" {
			return fmt.Errorf("%s is not supported; put such options in ~/.ssh/config, or a file for --ssh-config", key)
		}
	}
	if user, method := cmp.Or(s["ansible_become_user"], "root"), cmp.Or(s["ansible_become_method"], "sudo"); user != "root" || method != "sudo" {
		return fmt.Errorf("trueup becomes only root, and only by sudo, not %s by %s; log in as that user instead", user, method)
	}
	return nil
}

// Variables gives the host's layers, below them one with its name and groups.
func (h *Host) Variables() []schema.Layer {
	groups := slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(h.Groups), func(g string) bool { return g == "all" })))
	own := fmt.Sprintf(`{"inventory_hostname": %s, "group_names": %s}`, modules.JSON(h.Name), modules.JSON(groups))
	return append([]schema.Layer{{Name: "the inventory", YAML: schema.Escape(own)}}, h.Layers...)
}

// Limit keeps the hosts that a pattern picks: names and groups with wildcards,
// separated by commas or colons; !NAME takes away, and &NAME requires.
func Limit(hosts []Host, pattern string) ([]Host, error) {
	terms := strings.FieldsFunc(pattern, func(r rune) bool { return r == ',' || r == ' ' })
	if len(terms) == 1 && !slices.ContainsFunc(hosts, func(h Host) bool { return h.Name == pattern }) {
		terms = strings.Split(pattern, ":")
	}
	if terms = slices.DeleteFunc(terms, func(term string) bool { return term == "" }); len(terms) == 0 {
		return nil, errors.New("--limit is empty")
	}
	matches := func(term string) func(Host) bool {
		return func(h Host) bool {
			return slices.ContainsFunc(append([]string{h.Name, "all"}, h.Groups...), func(name string) bool {
				matched, _ := path.Match(term, name) // a malformed pattern matches nothing
				return matched || term == name
			})
		}
	}
	var names, wanted []string
	for _, h := range hosts {
		names = append(append(names, h.Name), h.Groups...)
	}
	for _, term := range terms {
		name := strings.TrimLeft(term, "!&")
		if !slices.ContainsFunc(hosts, matches(name)) {
			return nil, fmt.Errorf("--limit: no host or group matches %q%s", name, schema.DidYouMean(name, names))
		}
		if name == term {
			wanted = append(wanted, term)
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool {
		picked := wanted == nil || slices.ContainsFunc(wanted, func(term string) bool { return matches(term)(h) })
		return !picked || slices.ContainsFunc(terms, func(term string) bool {
			return term[0] == '!' && matches(term[1:])(h) || term[0] == '&' && !matches(term[1:])(h)
		})
	}), nil
}

// Shard keeps every Nth host from the Ith, for "I/N" with I counted from 0.
func Shard(hosts []Host, shard string) ([]Host, error) {
	first, second, _ := strings.Cut(shard, "/")
	index, errA := strconv.Atoi(first)
	count, errB := strconv.Atoi(second)
	if errA != nil || errB != nil || index < 0 || index >= count {
		return nil, fmt.Errorf("--shard %s: write it as I/N, with I from 0 to N-1", shard)
	}
	var kept []Host
	for i := index; i < len(hosts); i += count {
		kept = append(kept, hosts[i])
	}
	return kept, nil
}

// Portion reads a number of hosts, or a percentage of total that is rounded down.
func Portion(text string, total int) (int, error) {
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || percent && n > 100 {
		return 0, fmt.Errorf("%q is neither a number of hosts nor a percentage", text)
	}
	if percent {
		return total * n / 100, nil
	}
	return n, nil
}
