// Package fleet runs a state on other machines, through the user's ssh or through
// LXD. It sends this program, and then speaks to it over standard input and output.
package fleet

import (
	"cmp"
	"fmt"
	"net/url"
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
	// Local is set for this machine, which needs no ssh.
	Local bool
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
	s, err := usedSettings(entry.Settings)
	if err != nil {
		return Host{}, err
	}
	connection := strings.TrimPrefix(s["ansible_connection"], "ansible.builtin.")
	if err := checkSettings(s, connection); err != nil {
		return Host{}, fmt.Errorf("%s: %w", entry.Name, err)
	}
	// Where a setting has two names, the connection's own wins, as in Ansible.
	address := cmp.Or(s["ansible_ssh_host"], s["ansible_host"], entry.Name)
	if strings.Count(address, ":") > 1 && !strings.Contains(address, "/") && address[0] != '[' {
		address = "[" + address + "]"
	}
	local := connection == "local" && s["trueup_host"] == ""
	switch {
	case local:
		address = "localhost"
	case strings.HasSuffix(connection, "lxd"):
		address = "lxd://" + cmp.Or(s["ansible_lxd_host"], s["ansible_host"], entry.Name)
	case !slices.Contains([]string{"", "ssh", "smart"}, connection) && s["trueup_host"] == "":
		return Host{}, fmt.Errorf("%s: ansible_connection %q is not supported; hosts are reached by ssh or lxd, or are local", entry.Name, connection)
	}
	h, err := ParseHost(cmp.Or(s["trueup_host"], address))
	if err != nil {
		return h, fmt.Errorf("%s: %w", entry.Name, err)
	}
	h.Name, h.Groups, h.Layers, h.Key = entry.Name, entry.Groups, entry.Layers, cmp.Or(s["ansible_ssh_private_key_file"], s["ansible_private_key_file"])
	h.User, h.Port = cmp.Or(h.User, s["ansible_ssh_user"], s["ansible_user"]), cmp.Or(h.Port, s["ansible_ssh_port"], s["ansible_port"])
	h.Local = local
	become := strings.ToLower(s["ansible_become"])
	h.Sudo = slices.Contains([]string{"true", "t", "yes", "y", "on", "1"}, become)
	if !h.Sudo && !slices.Contains([]string{"", "false", "f", "no", "n", "off", "0", "null", "~"}, become) {
		return h, fmt.Errorf("%s: ansible_become is true or false, not %q", entry.Name, become)
	}
	if _, err := strconv.ParseUint(cmp.Or(h.Port, "22"), 10, 16); err != nil {
		return h, fmt.Errorf("%s: %q is no port", entry.Name, h.Port)
	}
	h.Connection, h.Project = cmp.Or(h.Connection, s["ansible_lxd_remote"]), cmp.Or(h.Project, s["ansible_lxd_project"])
	return h, nil
}

// sshOptionSettings would take Ansible to another machine than they take trueup.
var sshOptionSettings = []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_executable"}

// knownSettings are those that say which machine and which user is meant. Any other is Ansible's own affair.
var knownSettings = slices.Concat(sshOptionSettings, []string{
	"trueup_host", "ansible_connection", "ansible_host", "ansible_ssh_host", "ansible_port", "ansible_ssh_port", "ansible_user", "ansible_ssh_user",
	"ansible_private_key_file", "ansible_ssh_private_key_file", "ansible_become", "ansible_become_user", "ansible_become_method",
	"ansible_lxd_host", "ansible_lxd_remote", "ansible_lxd_project",
})

func usedSettings(settings map[string]schema.Setting) (map[string]string, error) {
	used := map[string]string{}
	for _, key := range knownSettings {
		setting := settings[key]
		if setting.Fault != nil {
			return nil, setting.Fault
		}
		used[key] = setting.Text
	}
	return used, nil
}

// checkSettings refuses those that would take Ansible to another machine or user than they take trueup.
func checkSettings(s map[string]string, connection string) error {
	bySSH := connection != "local" && !strings.HasSuffix(connection, "lxd")
	for _, key := range sshOptionSettings {
		if s[key] != "" && bySSH {
			return fmt.Errorf("%s is not supported; put such options in ~/.ssh/config, or a file for --ssh-config", key)
		}
	}
	for _, key := range knownSettings {
		if strings.Contains(s[key], "${{") {
			return fmt.Errorf("%s cannot hold an expression, since it is needed before the host is reached; write the value", key)
		}
	}
	if user, method := cmp.Or(s["ansible_become_user"], "root"), cmp.Or(s["ansible_become_method"], "sudo"); user != "root" || strings.TrimPrefix(method, "ansible.builtin.") != "sudo" {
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
