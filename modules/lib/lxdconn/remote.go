package lxdconn

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"

	"golang.org/x/sys/unix"
	"gopkg.in/yaml.v3"
)

// LocalSocket is where the lxc client looks for this host's daemon.
func LocalSocket() string {
	const snap = "/var/snap/lxd/common/lxd/unix.socket"
	socket := os.Getenv("LXD_SOCKET")
	dir := os.Getenv("LXD_DIR")
	switch {
	case socket != "":
		return filepath.Clean(socket)
	case dir != "":
		return filepath.Join(dir, "unix.socket")
	case exists(snap):
		return snap
	}
	return "/var/lib/lxd/unix.socket"
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

// configDir is where the lxc client keeps the user's remotes and certificates.
func configDir() string {
	dir := os.Getenv("LXD_CONF")
	if dir != "" {
		return dir
	}
	home := homeDir()
	snap := filepath.Join(home, "snap/lxd/common/config")
	if exists(snap) {
		return snap
	}
	return filepath.Join(home, ".config/lxc")
}

func homeDir() string {
	home := os.Getenv("HOME")
	if home != "" {
		return home
	}
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return account.HomeDir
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

// builtInStreams are the addresses of the image servers that lxc knows without any configuration.
var builtInStreams = map[string]string{
	"images":               "https://images.lxd.canonical.com",
	"ubuntu":               "https://cloud-images.ubuntu.com/releases",
	"ubuntu-daily":         "https://cloud-images.ubuntu.com/daily",
	"ubuntu-minimal":       "https://cloud-images.ubuntu.com/minimal/releases",
	"ubuntu-minimal-daily": "https://cloud-images.ubuntu.com/minimal/daily",
}

// FindRemote looks a name up in the user's lxc configuration, the system's, and the remotes that lxc has built in.
func FindRemote(name string) (remote Remote, found bool, err error) {
	if name == "local" {
		return Remote{Address: "unix://"}, true, nil
	}
	systemDir := cmp.Or(os.Getenv("LXD_GLOBAL_CONF"), "/etc/lxd")
	for _, dir := range []string{configDir(), systemDir} {
		remotes, err := readRemotes(dir)
		if err != nil {
			return Remote{}, false, err
		}
		if remote, ok := remotes[name]; ok {
			cert := filepath.Join(dir, "servercerts", name+".crt")
			if exists(cert) {
				remote.Cert = cert
			}
			return remote, true, nil
		}
	}
	address, found := builtInStreams[name]
	return Remote{Address: address, Protocol: "simplestreams"}, found, nil
}

// readRemotes reads those of one folder of lxc's configuration, which need not exist.
func readRemotes(dir string) (map[string]Remote, error) {
	path := filepath.Join(dir, "config.yml")
	data, err := readSettings(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var config struct{ Remotes map[string]Remote }
	if err == nil {
		err = yaml.Unmarshal(data, &config)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return config.Remotes, nil
}
