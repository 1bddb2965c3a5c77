package schema

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// factSet gathers each fact about this machine when it is first used.
type factSet struct {
	// given are those of another machine, in place of this one's.
	given    map[string]jsontext.Value
	gathered map[string]any
	used     bool
}

func (*factSet) keys() []string {
	return []string{"hostname", "arch", "cpus", "memory", "addresses", "os"}
}

func (f *factSet) get(e *evaluation, name string) (any, bool, error) {
	f.used = true
	e.facts = true
	return f.gather(name)
}

// nameOf names the fact of fixed spelling that has been read and has this value, if there is one.
func (f *factSet) nameOf(value string) string {
	if f.gathered["arch"] == value {
		return "facts.arch"
	}
	system, _ := f.gathered["os"].(map[string]any)
	for _, name := range []string{"family", "id", "codename", "version"} {
		if system[name] == value && value != "" {
			return "facts.os." + name
		}
	}
	return ""
}

func (f *factSet) gather(name string) (value any, found bool, err error) {
	if value, ok := f.gathered[name]; ok {
		return value, true, nil
	}
	switch {
	case f.given[name] != nil:
		value, err = decodeJSON(f.given[name])
	case name == "hostname":
		value, err = os.Hostname()
	case name == "arch":
		value = runtime.GOARCH
	case name == "cpus":
		value = runtime.NumCPU()
	case name == "memory":
		value, err = memoryBytes()
	case name == "addresses":
		value, err = addresses()
	case name == "os":
		var release []byte
		release, err = os.ReadFile("/etc/os-release")
		if value = osFacts(string(release)); errors.Is(err, fs.ErrNotExist) {
			err = nil // the facts are then empty, as in a container with no distribution
		}
	default:
		return nil, false, nil
	}
	if err != nil {
		return nil, true, fmt.Errorf("cannot gather facts.%s: %w", name, err)
	}
	if f.gathered == nil {
		f.gathered = map[string]any{}
	}
	f.gathered[name] = value
	return value, true, nil
}

// Facts gathers every fact, each as JSON.
func Facts() (map[string]jsontext.Value, error) {
	var set factSet
	facts := map[string]jsontext.Value{}
	for _, name := range set.keys() {
		value, _, err := set.gather(name)
		if err == nil {
			facts[name], err = json.Marshal(value, json.Deterministic(true))
		}
		if err != nil {
			return nil, err
		}
	}
	return facts, nil
}

// addresses lists the addresses that another machine could use, IPv4 first.
func addresses() ([]any, error) {
	all, err := net.InterfaceAddrs()
	var v4, v6 []any
	for _, a := range all {
		switch network, ok := a.(*net.IPNet); {
		case !ok || !network.IP.IsGlobalUnicast():
		case network.IP.To4() != nil:
			v4 = append(v4, network.IP.String())
		default:
			v6 = append(v6, network.IP.String())
		}
	}
	return slices.Concat(v4, v6), err
}

func osFacts(release string) map[string]any {
	fields := map[string]string{}
	for line := range strings.Lines(release) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			fields[key] = strings.Trim(value, `"'`)
		}
	}
	// ID_LIKE lists the nearest relative first, so its last word is the family.
	relatives := strings.Fields(fields["ID"] + " " + fields["ID_LIKE"])
	facts := map[string]any{"id": fields["ID"], "family": "", "version": fields["VERSION_ID"], "major": nil, "codename": fields["VERSION_CODENAME"]}
	if len(relatives) > 0 {
		facts["family"] = relatives[len(relatives)-1]
	}
	major, _, _ := strings.Cut(fields["VERSION_ID"], ".")
	if n, err := strconv.Atoi(major); err == nil {
		facts["major"] = n
	}
	return facts
}

// homeDir is $HOME, or the account's home where cron or systemd has set none.
func homeDir() (string, error) {
	if home := os.Getenv("HOME"); home != "" {
		return home, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("cannot tell what ~ is: %w", err)
	}
	return account.HomeDir, nil
}
