// Package fleet runs a state on other machines, through the user's ssh or through
// LXD. It sends this program, and then speaks to it over standard input and output.
package fleet

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/trueup-dev/trueup/engine/redact"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
)

// Host is a machine, and the way to it.
type Host struct {
	Name   string
	Groups []string
	Layers []source.Layer

	// Instance is set for an instance of LXD or Incus, with its Server and Project. Anything else is reached by ssh.
	Instance, Project string
	Server
	Address, User, Port, Key string
	Sudo                     bool
	// Local is set for this machine, which needs no ssh.
	Local bool
	// FirstOptions are for ssh, and go before the user, the port and the key. LastOptions go after them.
	FirstOptions, LastOptions []string

	// hidden are the settings that are secret.
	hidden []string
}

// ParseHost reads ssh://[USER@]HOST[:PORT], the same without ssh://, or lxd://[CONNECTION:]NAME[?project=NAME].
// incus:// goes wherever lxd:// does.
func ParseHost(given string) (Host, error) {
	if hasServerScheme(given) {
		return parseInstance(given)
	}
	u, err := url.Parse("ssh://" + strings.TrimPrefix(given, "ssh://"))
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return Host{}, fmt.Errorf("%q is no host; write ssh://[USER@]HOST[:PORT], lxd://[CONNECTION:]NAME or incus://[CONNECTION:]NAME", given)
	}
	if _, hasPassword := u.User.Password(); hasPassword {
		return Host{}, fmt.Errorf("the host %s has a password; use a key, since nothing prompts", u.Host)
	}
	return Host{Name: u.Host, Address: u.Hostname(), User: u.User.Username(), Port: u.Port()}, nil
}

func parseInstance(given string) (Host, error) {
	var h Host
	scheme, rest, _ := strings.Cut(given, "://")
	h.OnlyIncus = scheme == lxdconn.Incus.ID
	h.Name, h.Project, _ = strings.Cut(rest, "?project=")
	h.Instance = h.Name
	if connection, instance, ok := strings.Cut(h.Name, ":"); ok {
		h.Connection = connection
		h.Instance = instance
	}
	if h.Instance == "" {
		return h, fmt.Errorf("%q names no instance", given)
	}
	return h, nil
}

// Variables gives the host's layers, below them one with its name and groups.
func (h *Host) Variables() []source.Layer {
	return append([]source.Layer{inventory.Identity(h.Name, h.Groups)}, h.Layers...)
}

// scrub takes what came from a vault out of the words of ssh.
func (h *Host) scrub(complaint string) string {
	for _, text := range h.hidden {
		complaint = strings.ReplaceAll(complaint, text, redact.Marker)
	}
	return complaint
}
