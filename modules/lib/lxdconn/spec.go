// Package lxdconn turns the JSON of an `lxd` connection into a client of that server, whose requests, operations and
// commands end with their context. The server may be LXD or Incus. Where LXD tells an error only by its words, this package gives it a type.
package lxdconn

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"
)

// defaultPort is where LXD listens unless it is told otherwise.
const defaultPort = "8443"

// Spec is a connection. The zero Spec is the local socket.
type Spec struct {
	// Product is the ID of the one whose socket, remotes and certificates are meant. If it is empty, either may be.
	Product           string `json:"product"`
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

// ID names the server, the same however its place is spelled. That of this host's LXD is empty, and so is that of the
// Incus which a spec reaches by saying nothing.
func (s Spec) ID() string {
	resolved, err := s.resolve()
	switch {
	case err != nil:
		return cmp.Or(s.Remote, s.Address, s.ServerCert, s.ServerFingerprint, s.Cert, "a server")
	case resolved.Address != "":
		return strings.TrimPrefix(resolved.Address, "https://")
	case resolved.Socket == LXD.socket() || s == Spec{}:
		return ""
	}
	return resolved.Socket
}

// OtherID gives the second ID of this host's Incus, which has two while there is no LXD beside it. A spec that names
// it cannot have the empty one, since the keys in journals would change as an LXD comes or goes.
func (s Spec) OtherID() (id string, hasOne bool) {
	if s.Address != "" || s.Place() != Incus.socket() || localProduct() != Incus {
		return "", false
	}
	if s.ID() == "" {
		return Incus.socket(), true
	}
	return "", true
}

// Place is the server's address, or its socket. It is empty for a spec that leads nowhere.
func (s Spec) Place() string {
	resolved, _ := s.resolve() // connecting reports the error
	return cmp.Or(resolved.Address, resolved.Socket)
}

// LikelyProduct is what the server seems to be before it is asked.
func (s Spec) LikelyProduct() *Product {
	resolved, _ := s.resolve() // connecting reports the error
	return cmp.Or(ProductNamed(resolved.Product), LXD)
}

// products are those whose clients' configurations the spec may mean, in order.
func (s Spec) products() []*Product {
	if s.Product != "" {
		return []*Product{ProductNamed(s.Product)}
	}
	return []*Product{LXD, Incus}
}

// resolve gives the spec with a socket, or with a whole address and its certificates.
func (s Spec) resolve() (Spec, error) {
	if s.Remote != "" {
		remote, err := s.requireRemote()
		if err != nil {
			return s, err
		}
		path, isSocket := strings.CutPrefix(remote.Address, "unix:")
		if isSocket {
			return Spec{Product: s.Product, Socket: strings.TrimPrefix(path, "//")}.withSocket(), nil
		}
		s.Product = remote.knownTo.ID
		s.Address = remote.Address
		if s.ServerFingerprint == "" {
			s.ServerCert = cmp.Or(s.ServerCert, remote.Cert)
		}
	}
	if s.Address == "" {
		if s != (Spec{Product: s.Product, Socket: s.Socket}) {
			return s, errors.New("certificates, a token or a password need an `address`")
		}
		return s.withSocket(), nil
	}
	address, err := normalizeAddress(s.Address)
	if err != nil {
		return s, err
	}
	s.Address = address
	if s.Cert == "" {
		s.Cert = s.clientCertificate()
		s.Key = filepath.Join(filepath.Dir(s.Cert), "client.key")
	}
	return s, nil
}

// withSocket gives a spec that has no socket that of this host's daemon.
func (s Spec) withSocket() Spec {
	if s.Socket != "" {
		return s
	}
	product := ProductNamed(s.Product)
	if product == nil {
		product = localProduct()
	}
	return Spec{Product: product.ID, Socket: product.socket()}
}

// clientCertificate is that of the first client which has one, or else where the first would have it.
func (s Spec) clientCertificate() string {
	var paths []string
	for _, product := range s.products() {
		paths = append(paths, filepath.Join(product.configDir(), "client.crt"))
	}
	return firstOrLast(append(paths, paths[0]))
}

// requireRemote finds the spec's remote, which must be a whole server.
func (s Spec) requireRemote() (Remote, error) {
	remote, found, err := FindRemote(s.Remote, s.products()...)
	switch {
	case err != nil:
		return Remote{}, err
	case !found:
		return Remote{}, s.lacksRemote()
	case remote.Protocol != "" && ProductNamed(remote.Protocol) == nil:
		return Remote{}, fmt.Errorf("the remote %q only serves images, and is no LXD or Incus server", s.Remote)
	}
	return remote, nil
}

func (s Spec) lacksRemote() error {
	var dirs []string
	for _, product := range s.products() {
		dirs = append(dirs, product.configDir())
	}
	client := cmp.Or(ProductNamed(s.Product), localProduct()).Client
	return fmt.Errorf("the configuration in %s has no remote %q; add it with `%s remote add`, or give an `address`",
		strings.Join(dirs, " or "), s.Remote, client)
}

// normalizeAddress spells an address as https://HOST:PORT.
func normalizeAddress(address string) (string, error) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || !isBareHTTPS(u) {
		return "", errors.New("the address must be of the form https://HOST:PORT; the path of a socket goes in `socket`")
	}
	return "https://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPort)), nil
}

func isBareHTTPS(u *url.URL) bool {
	return u.Scheme == "https" && u.Hostname() != "" && u.User == nil && strings.Trim(u.Path, "/") == ""
}
