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
