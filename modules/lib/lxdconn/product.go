package lxdconn

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/canonical/lxd/shared/api"
	"golang.org/x/sys/unix"
)

// Product is LXD or its fork Incus. They have one API, and this file has what differs around it.
// What differs between versions is told by API extensions instead.
type Product struct {
	// ID names it in a connection, in the scheme of a host, and as the protocol of an image server.
	ID string
	// Name is what a message calls it, and Client is its command-line program.
	Name   string
	Client string

	// envPrefix starts the names of its environment variables.
	envPrefix string
	// dataDirs may hold its socket. The last is the usual one.
	dataDirs []string
	// configDirs, below the home, may hold its client's remotes and certificates. The last is the usual one.
	configDirs []string
	// streams are the image servers that its client knows without any configuration.
	streams map[string]string
}

// The products.
var (
	LXD = &Product{
		ID:         "lxd",
		Name:       "LXD",
		Client:     "lxc",
		envPrefix:  "LXD_",
		dataDirs:   []string{"/var/snap/lxd/common/lxd", "/var/lib/lxd"},
		configDirs: []string{"snap/lxd/common/config", ".config/lxc"},
		streams: map[string]string{
			"images":               "https://images.lxd.canonical.com",
			"ubuntu":               "https://cloud-images.ubuntu.com/releases",
			"ubuntu-daily":         "https://cloud-images.ubuntu.com/daily",
			"ubuntu-minimal":       "https://cloud-images.ubuntu.com/minimal/releases",
			"ubuntu-minimal-daily": "https://cloud-images.ubuntu.com/minimal/daily",
		},
	}
	Incus = &Product{
		ID:         "incus",
		Name:       "Incus",
		Client:     "incus",
		envPrefix:  "INCUS_",
		dataDirs:   []string{"/run/incus", "/var/lib/incus"},
		configDirs: []string{".config/incus"},
		streams:    map[string]string{"images": "https://images.linuxcontainers.org"},
	}
)

// ProductNamed gives the product with an ID, or nil.
func ProductNamed(id string) *Product {
	switch id {
	case LXD.ID:
		return LXD
	case Incus.ID:
		return Incus
	}
	return nil
}

// ProductOf tells what a server is. One that does not trust the client shows only its API extensions.
func ProductOf(info *api.Server) *Product {
	if info.Environment.Server == Incus.ID || Has(info, "network_integrations") {
		return Incus
	}
	return LXD
}

// Title names a server's product and version for a message.
func Title(info *api.Server) string {
	return ProductOf(info).Name + " " + info.Environment.ServerVersion
}

// Other gives the product that this is not.
func (p *Product) Other() *Product {
	if p == LXD {
		return Incus
	}
	return LXD
}

// IsImagesRemote reports whether an address is what `images:` stands for with either product.
func IsImagesRemote(address string) bool {
	return address == LXD.streams["images"] || address == Incus.streams["images"]
}

// localProduct is the one that a resource with no connection means. LXD comes first, even while it is stopped,
// so that its state is never applied to an Incus beside it.
func localProduct() *Product {
	if !LXD.isPresent() && Incus.isPresent() {
		return Incus
	}
	return LXD
}

// isPresent reports whether this host has the product's daemon, or the environment says where that is.
func (p *Product) isPresent() bool {
	if p.socketByEnvironment() != "" {
		return true
	}
	for _, dir := range p.dataDirs {
		if exists(filepath.Join(dir, socketName)) || exists(filepath.Join(dir, "database")) {
			return true
		}
	}
	return false
}

const socketName = "unix.socket"

// socket is where the product's client looks for this host's daemon.
func (p *Product) socket() string {
	var usual []string
	for _, dir := range p.dataDirs {
		usual = append(usual, filepath.Join(dir, socketName))
	}
	return cmp.Or(p.socketByEnvironment(), firstOrLast(usual))
}

func (p *Product) socketByEnvironment() string {
	socket := os.Getenv(p.envPrefix + "SOCKET")
	dir := os.Getenv(p.envPrefix + "DIR")
	switch {
	case socket != "":
		return filepath.Clean(socket)
	case dir != "":
		return filepath.Join(dir, socketName)
	}
	return ""
}

// configDir is where the product's client keeps the user's remotes and certificates.
func (p *Product) configDir() string {
	var usual []string
	for _, dir := range p.configDirs {
		usual = append(usual, filepath.Join(homeDir(), dir))
	}
	return cmp.Or(os.Getenv(p.envPrefix+"CONF"), firstOrLast(usual))
}

// systemConfigDir holds the remotes of all users.
func (p *Product) systemConfigDir() string {
	return cmp.Or(os.Getenv(p.envPrefix+"GLOBAL_CONF"), "/etc/"+p.ID)
}

// firstOrLast gives the first of some paths that exists, or else the last.
func firstOrLast(paths []string) string {
	for _, path := range paths {
		if exists(path) {
			return path
		}
	}
	return paths[len(paths)-1]
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }
