// Package lxdconn turns the JSON of an `lxd` connection into a client of that server, whose requests, operations and
// commands end with their context. Where LXD tells an error only by its words, this package gives it a type.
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
		remote, err := requireServerRemote(s.Remote)
		if err != nil {
			return s, err
		}
		path, isSocket := strings.CutPrefix(remote.Address, "unix:")
		if isSocket {
			return Spec{Socket: cmp.Or(strings.TrimPrefix(path, "//"), LocalSocket())}, nil
		}
		s.Address = remote.Address
		if s.ServerFingerprint == "" {
			s.ServerCert = cmp.Or(s.ServerCert, remote.Cert)
		}
	}
	if s.Address == "" {
		if s != (Spec{Socket: s.Socket}) {
			return s, errors.New("certificates, a token or a password need an `address`")
		}
		return Spec{Socket: cmp.Or(s.Socket, LocalSocket())}, nil
	}
	address, err := normalizeAddress(s.Address)
	if err != nil {
		return s, err
	}
	s.Address = address
	if s.Cert == "" {
		s.Cert = filepath.Join(configDir(), "client.crt")
		s.Key = filepath.Join(configDir(), "client.key")
	}
	return s, nil
}

// requireServerRemote finds a remote of lxc that is a whole LXD server.
func requireServerRemote(name string) (Remote, error) {
	remote, found, err := FindRemote(name)
	switch {
	case err != nil:
		return Remote{}, err
	case !found:
		return Remote{}, fmt.Errorf("the lxc configuration in %s has no remote %q; add it with `lxc remote add`, or give an `address`", configDir(), name)
	case remote.Protocol == "simplestreams":
		return Remote{}, fmt.Errorf("the remote %q only serves images, and is no LXD server", name)
	}
	return remote, nil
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
