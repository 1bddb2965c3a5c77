// Package lxdconn turns the JSON of an `lxd` connection into a client of that
// server, whose requests, operations and commands end with their context.
package lxdconn

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"gopkg.in/yaml.v3"
)

// Spec is a connection. The zero Spec is the local socket.
type Spec struct {
	Socket            string `json:"socket"`
	Remote            string `json:"remote"`
	Address           string `json:"address"`
	Cert              string `json:"cert"`
	Key               string `json:"key"`
	ServerCert        string `json:"server_cert"`
	ServerFingerprint string `json:"server_fingerprint"`
	Token             string `json:"token"`
	Password          string `json:"password"`
}

// Parse reads a connection's JSON, which is nil for the local socket.
func Parse(raw jsontext.Value) (spec Spec, err error) {
	if raw != nil {
		err = json.Unmarshal(raw, &spec)
	}
	return spec, err
}

// ID names the server, the same however its place is spelled. That of the local socket is empty.
func (s Spec) ID() string {
	resolved, err := s.resolve()
	switch {
	case err != nil:
		return cmp.Or(s.Remote, s.Address, s.ServerCert, s.ServerFingerprint, s.Cert, "a server")
	case resolved.Address != "":
		return strings.TrimPrefix(resolved.Address, "https://")
	case s == Spec{} || resolved.Socket == LocalSocket():
		return ""
	}
	return resolved.Socket
}

// resolve gives the spec with a socket, or with a whole address and its certificates.
func (s Spec) resolve() (Spec, error) {
	if s.Remote != "" {
		remote, found, err := FindRemote(s.Remote)
		if err != nil || !found {
			return s, cmp.Or(err, fmt.Errorf("the lxc configuration in %s has no remote %q; add it with `lxc remote add`, or give an `address`", configDir(), s.Remote))
		}
		if remote.Protocol == "simplestreams" {
			return s, fmt.Errorf("the remote %q only serves images, and is no LXD server", s.Remote)
		}
		if path, local := strings.CutPrefix(remote.Address, "unix:"); local {
			return Spec{Socket: cmp.Or(strings.TrimPrefix(path, "//"), LocalSocket())}, nil
		}
		if s.Address = remote.Address; s.ServerFingerprint == "" {
			s.ServerCert = cmp.Or(s.ServerCert, remote.Cert)
		}
	}
	if s.Address == "" {
		if s != (Spec{Socket: s.Socket}) {
			return s, errors.New("certificates, a token or a password need an `address`")
		}
		return Spec{Socket: cmp.Or(s.Socket, LocalSocket())}, nil
	}
	if !strings.Contains(s.Address, "://") {
		s.Address = "https://" + s.Address
	}
	u, err := url.Parse(s.Address)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return s, errors.New("the address must be of the form https://HOST:PORT; the path of a socket goes in `socket`")
	}
	s.Address = "https://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "8443"))
	if s.Cert == "" {
		s.Cert, s.Key = filepath.Join(configDir(), "client.crt"), filepath.Join(configDir(), "client.key")
	}
	return s, nil
}

// LocalSocket is where the lxc client looks for this host's daemon.
func LocalSocket() string {
	const snap = "/var/snap/lxd/common/lxd/unix.socket"
	if path := os.Getenv("LXD_SOCKET"); path != "" {
		return filepath.Clean(path)
	}
	if dir := os.Getenv("LXD_DIR"); dir != "" {
		return filepath.Join(dir, "unix.socket")
	}
	if unix.Access(snap, unix.F_OK) == nil {
		return snap
	}
	return "/var/lib/lxd/unix.socket"
}

func configDir() string {
	if dir := os.Getenv("LXD_CONF"); dir != "" {
		return dir
	}
	home := os.Getenv("HOME")
	if home == "" {
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
	}
	if snap := filepath.Join(home, "snap/lxd/common/config"); unix.Access(snap, unix.F_OK) == nil {
		return snap
	}
	return filepath.Join(home, ".config/lxc")
}

// MaxSettingsBytes limits a certificate, a key, and the configuration of lxc.
const MaxSettingsBytes = 1 << 20

// readSettings reads a small regular file. It neither waits for a FIFO nor reads a device.
func readSettings(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxSettingsBytes+1))
	if len(data) > MaxSettingsBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB, which is the limit", path)
	}
	return data, err
}

// Remote is a server that the lxc client knows by name.
type Remote struct {
	Address  string `yaml:"addr"`
	Protocol string `yaml:"protocol"`
	// Cert is the path of the server's certificate, if the client has stored one.
	Cert string `yaml:"-"`
}

// FindRemote looks a name up in the user's lxc configuration, the system's, and the remotes that lxc has built in.
func FindRemote(name string) (remote Remote, found bool, err error) {
	if name == "local" {
		return Remote{Address: "unix://"}, true, nil
	}
	for _, dir := range []string{configDir(), cmp.Or(os.Getenv("LXD_GLOBAL_CONF"), "/etc/lxd")} {
		var config struct{ Remotes map[string]Remote }
		path := filepath.Join(dir, "config.yml")
		data, err := readSettings(path)
		if err == nil {
			err = yaml.Unmarshal(data, &config)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return remote, false, fmt.Errorf("cannot read %s: %w", path, err)
		}
		if remote, found = config.Remotes[name]; found {
			if cert := filepath.Join(dir, "servercerts", name+".crt"); unix.Access(cert, unix.F_OK) == nil {
				remote.Cert = cert
			}
			return remote, true, nil
		}
	}
	address, found := map[string]string{
		"images":               "https://images.lxd.canonical.com",
		"ubuntu":               "https://cloud-images.ubuntu.com/releases",
		"ubuntu-daily":         "https://cloud-images.ubuntu.com/daily",
		"ubuntu-minimal":       "https://cloud-images.ubuntu.com/minimal/releases",
		"ubuntu-minimal-daily": "https://cloud-images.ubuntu.com/minimal/daily",
	}[name]
	return Remote{Address: address, Protocol: "simplestreams"}, found, nil
}
