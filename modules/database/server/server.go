// Package server is what the kinds of every database product share: connections, keys, and the way from a plan to SQL.
package server

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/modules"
)

// Product is one make of database server.
type Product struct {
	// Name is for messages, and Type is that of its connections.
	Name, Type string
	// Port and User serve a connection that gives none.
	Port int
	User string
	// Sockets lists where a server on this host may listen, the likeliest first.
	Sockets func(c Connection) []string
	// PeerAuthentication is set if root must connect to a socket as the system user that has the name of the account.
	PeerAuthentication bool
	// Packages and Services are those that may bring a server to this host.
	Packages, Services []string
	// Open starts a session in a database, or in the connection's own if that is empty.
	Open func(ctx context.Context, s *Server, database string) (Session, error)
	// Quiet holds the statements that keep the rest of a session out of the server's logs.
	Quiet []string
}

// Connection is the spec of a connection.
type Connection struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Socket   string `json:"socket"`
	User     string `json:"user"`
	Password string `json:"password"`
	Database string `json:"database"`
	TLS      string `json:"tls"`
	CA       string `json:"ca"`
	Cert     string `json:"cert"`
	Key      string `json:"key"`
}

// Server is a connection, with its defaults filled in.
type Server struct {
	Connection
	product *Product
	// label ends the keys of its objects. It is empty for this host's server, unless a connection is declared for that.
	label string
}

// Find gives the server of a connection. The default one need not be declared.
func (p *Product) Find(connections map[string]jsontext.Value, name string) (*Server, error) {
	s := &Server{product: p}
	raw := connections[name]
	if raw == nil && name != "" {
		return nil, modules.Fail("connection", "no %s connection is named %q", p.Type, name)
	}
	if raw != nil {
		if err := json.Unmarshal(raw, &s.Connection); err != nil {
			return nil, err
		}
	}
	s.Port = cmp.Or(s.Port, p.Port)
	s.User = cmp.Or(s.User, p.User)
	switch {
	case s.Host != "":
		s.label = s.hostPort()
	case s.Socket != "":
		s.label = p.Sockets(s.Connection)[0]
	case raw != nil:
		// Its host may be one that is not known yet, so only its name tells it from the others.
		s.label = cmp.Or(name, defaultName(connections))
	}
	return s, nil
}

// defaultName finds the name under which the default connection is declared.
func defaultName(connections map[string]jsontext.Value) string {
	for name, raw := range connections {
		if name != "" && string(raw) == string(connections[""]) {
			return name
		}
	}
	return ""
}

func (s *Server) hostPort() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// isLocal reports whether the way to the server stays on this host.
func (s *Server) isLocal() bool {
	address, err := netip.ParseAddr(s.Host)
	if err == nil {
		return address.IsLoopback()
	}
	return s.Host == "" || s.Host == "localhost"
}

// KeyOf names an object of the server, such as "postgresql.schema:shop/audit on db.example:5432".
func (s *Server) KeyOf(space string, names ...string) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = Word(name)
	}
	key := s.product.Type + "." + space + ":" + strings.Join(words, "/")
	if s.label == "" {
		return key
	}
	return key + " on " + s.label
}

// Word spells a name as one part of a key. It has no "/", and no two names have the same.
func Word(name string) string {
	isOdd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.%,@", r)
	}
	if name != "" && !strings.ContainsFunc(name, isOdd) {
		return name
	}
	return strings.ReplaceAll(strconv.Quote(name), "/", `\x2f`)
}

// files lists those that the connection reads.
func (s *Server) files() []string {
	var paths []string
	for _, path := range []string{s.CA, s.Cert, s.Key} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// prerequisites lists the keys of what may have to be there before the server can be reached.
func (s *Server) prerequisites() []string {
	var keys []string
	for _, path := range s.files() {
		keys = append(keys, modules.PathKey(path))
	}
	if !s.isLocal() {
		return keys
	}
	for _, name := range s.product.Packages {
		keys = append(keys, "package:"+name)
	}
	for _, name := range s.product.Services {
		keys = append(keys, "service:"+name+".service")
	}
	return keys
}

// Unreachable makes the failure of a session that cannot be opened. Pending work may yet install, start or
// configure the server, so it counts as a missing prerequisite.
func (s *Server) Unreachable(cause error) *modules.Failure {
	where := "on this host"
	if s.Host != "" {
		where = "at " + s.hostPort()
	}
	failure := modules.AsFailure(fmt.Errorf("cannot connect to %s %s as %q: %w", s.product.Name, where, s.User, cause))
	failure.Missing = s.KeyOf("server")
	return failure
}
