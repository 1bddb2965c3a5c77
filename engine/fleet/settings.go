package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/schema/source"
)

// settings are the variables of an inventory that say which machine and which user is meant. Where
// one has two names, the connection's own wins, as in Ansible.
type settings map[string]string

// knownSettings are all that count. Any other is Ansible's own affair.
var knownSettings = []string{
	"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_executable",
	"trueup_host", "ansible_connection",
	"ansible_host", "ansible_ssh_host", "ansible_port", "ansible_ssh_port", "ansible_user", "ansible_ssh_user",
	"ansible_private_key_file", "ansible_ssh_private_key_file",
	"ansible_become", "ansible_become_user", "ansible_become_method",
	"ansible_lxd_host", "ansible_lxd_remote", "ansible_lxd_project",
	"ansible_incus_host", "ansible_incus_remote", "ansible_incus_project",
}

func (s settings) host(name string) (Host, error) {
	if err := s.check(); err != nil {
		return Host{}, err
	}
	address, err := s.address(name)
	if err != nil {
		return Host{}, err
	}
	h, err := ParseHost(address)
	if err != nil {
		return Host{}, err
	}
	h.Local = s.connection() == "local" && s["trueup_host"] == ""
	h.User = cmp.Or(h.User, s["ansible_ssh_user"], s["ansible_user"])
	h.Port = cmp.Or(h.Port, s["ansible_ssh_port"], s["ansible_port"])
	h.Key = cmp.Or(s["ansible_ssh_private_key_file"], s["ansible_private_key_file"])
	h.Connection = cmp.Or(h.Connection, s["ansible_"+s.product()+"_remote"])
	h.Project = cmp.Or(h.Project, s["ansible_"+s.product()+"_project"])
	h.Sudo, err = s.become()
	if err == nil && s.bySSH() {
		h.FirstOptions, err = s.sshOptions("ansible_ssh_args")
	}
	if err == nil && s.bySSH() {
		h.LastOptions, err = s.sshOptions("ansible_ssh_common_args", "ansible_ssh_extra_args")
	}
	if err != nil {
		return Host{}, err
	}
	if _, err := strconv.ParseUint(cmp.Or(h.Port, "22"), 10, 16); err != nil {
		return Host{}, fmt.Errorf("%q is no port", h.Port)
	}
	return h, nil
}

func (s settings) connection() string {
	return strings.TrimPrefix(s["ansible_connection"], "ansible.builtin.")
}

// product is the word for the host's server, in an address and in the names of settings.
func (s settings) product() string {
	if strings.HasSuffix(s.connection(), lxdconn.Incus.ID) {
		return lxdconn.Incus.ID
	}
	return lxdconn.LXD.ID
}

func (s settings) byLXD() bool { return strings.HasSuffix(s.connection(), s.product()) }

func (s settings) bySSH() bool { return s.connection() != "local" && !s.byLXD() }

// address gives a host as ParseHost reads it.
func (s settings) address(name string) (string, error) {
	switch {
	case s["trueup_host"] != "":
		return s["trueup_host"], nil
	case s.connection() == "local":
		return "localhost", nil
	case s.byLXD():
		return s.product() + "://" + cmp.Or(s["ansible_"+s.product()+"_host"], s["ansible_host"], name), nil
	case !slices.Contains([]string{"", "ssh", "smart"}, s.connection()):
		return "", fmt.Errorf("ansible_connection %q is not supported; hosts are reached by ssh, lxd or incus, or are local", s.connection())
	}
	address := cmp.Or(s["ansible_ssh_host"], s["ansible_host"], name)
	bareIPv6 := strings.Count(address, ":") > 1 && !strings.Contains(address, "/") && address[0] != '['
	if bareIPv6 {
		return "[" + address + "]", nil
	}
	return address, nil
}

func (s settings) become() (bool, error) {
	word := strings.ToLower(s["ansible_become"])
	switch word {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "", "false", "f", "no", "n", "off", "0", "null", "~":
		return false, nil
	}
	return false, fmt.Errorf("ansible_become is true or false, not %q", word)
}

// check refuses settings that would take Ansible to another machine or user than they take trueup.
func (s settings) check() error {
	if s.bySSH() && cmp.Or(s["ansible_ssh_executable"], "ssh") != "ssh" {
		return errors.New("ansible_ssh_executable is not supported; put that program first in the PATH, under the name ssh")
	}
	for _, key := range knownSettings {
		if source.NeedsScan(s[key]) {
			return fmt.Errorf("%s cannot hold an expression, since it is needed before the host is reached; write the value, or Jinja", key)
		}
	}
	user := cmp.Or(s["ansible_become_user"], "root")
	method := cmp.Or(s["ansible_become_method"], "sudo")
	if user != "root" || strings.TrimPrefix(method, "ansible.builtin.") != "sudo" {
		return fmt.Errorf("trueup becomes only root, and only by sudo, not %s by %s; log in as that user instead", user, method)
	}
	return nil
}

// sshOptions gives the words of some settings.
func (s settings) sshOptions(keys ...string) ([]string, error) {
	var all []string
	for _, key := range keys {
		words, err := source.SplitWords(s[key])
		if err == nil {
			err = checkSSHOptions(words)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		all = append(all, words...)
	}
	return all, nil
}

// checkSSHOptions refuses a word that ssh would take for the host, and an option with which it runs no command over plain streams.
func checkSSHOptions(words []string) error {
	const switches, withValue = "46AaCgKkMqTvXxYy", "BbcDEeFIiJLlmoPpRSw"
	for i := 0; i < len(words); i++ {
		letters, isOption := strings.CutPrefix(words[i], "-")
		rest := strings.TrimLeft(letters, switches)
		switch {
		case !isOption || letters == "":
			return fmt.Errorf("%q is no option of ssh", words[i])
		case rest == "":
		case !strings.Contains(withValue, rest[:1]):
			return fmt.Errorf("the option -%s of ssh is not supported", rest[:1])
		case len(rest) == 1 && i+1 == len(words):
			return fmt.Errorf("the option -%s of ssh needs a value", rest)
		case len(rest) == 1:
			i++
		}
	}
	return nil
}
