package lxdconn

import (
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

// MaxSettingsBytes limits a certificate, a key, and a client's configuration.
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

// Remote is a server that the lxc or the incus client knows by name.
type Remote struct {
	Address  string `yaml:"addr"`
	Protocol string `yaml:"protocol"`
	// Cert is the path of the server's certificate, if the client has stored one.
	Cert string `yaml:"-"`

	// knownTo is the product whose client has it.
	knownTo *Product
}

// FindRemote looks a name up with the clients of some products in turn.
func FindRemote(name string, products ...*Product) (remote Remote, found bool, err error) {
	for _, product := range products {
		remote, found, err = product.findRemote(name)
		if found || err != nil {
			remote.knownTo = product
			return remote, found, err
		}
	}
	return Remote{}, false, nil
}

// findRemote looks a name up in the user's configuration, the system's, and the remotes that the client has built in.
func (p *Product) findRemote(name string) (remote Remote, found bool, err error) {
	if name == "local" {
		return Remote{Address: "unix://"}, true, nil
	}
	for _, dir := range []string{p.configDir(), p.systemConfigDir()} {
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
	address, found := p.streams[name]
	return Remote{Address: address, Protocol: "simplestreams"}, found, nil
}

// readRemotes reads those of one folder of a client's configuration, which need not exist.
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
