// Package lxdconn turns the JSON of an `lxd` connection into a client of that
// server, whose requests, operations and commands end with their context.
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
