// Package fakelxd is a LXD server for tests, which needs no root. It keeps its objects, images and instances' files in
// memory, and the programs of an instance are Go functions, so nothing that it is asked changes the machine.
//
// It answers as LXD 5.0 does, for the requests that trueup makes. It does not validate keys, and it reaches no other
// server, so each pull of an image fails, unless SetApplication has told it of that.
package fakelxd

import (
	"cmp"
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Options say what sort of server it is. The zero Options are a LXD 5.0.2 that stands alone.
type Options struct {
	// Version is the version that it reports.
	Version string
	// Product is "incus" for a server that says that it is that. Extensions are API extensions beside those of LXD 5.0.
	Product    string
	Extensions []string
	// Members are the names of its cluster's members, if it is one.
	Members []string
}

// Server is a running fake.
type Server struct {
	t       testing.TB
	options Options
	socket  string
	routes  *http.ServeMux
	// certPEM and keyPEM are its own pair.
	certPEM, keyPEM []byte

	// mu guards all that follows, and the files of the instances.
	mu           sync.Mutex
	config       map[string]string
	objects      map[objectID]*object
	images       map[objectID]*storedImage
	aliases      map[objectID]api.ImageAliasesEntry
	certificates []api.Certificate
	operations   map[string]*operation
	programs     map[string]Program
	requests     []string
	backups      map[objectID][]byte
	applications map[string]Application
}

// Start starts a server that has never been initialised: it has only the default project and its empty profile.
// It ends with the test.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "lxd") //nolint:usetesting // a socket's path must be short
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, os.RemoveAll(dir)) })
	certPEM, keyPEM, err := shared.GenerateMemCert(false, shared.CertOptions{})
	testbed.Must(t, err)
	s := &Server{
		t:          t,
		options:    options,
		socket:     filepath.Join(dir, "unix.socket"),
		routes:     http.NewServeMux(),
		certPEM:    certPEM,
		keyPEM:     keyPEM,
		config:     map[string]string{},
		objects:    map[objectID]*object{},
		images:     map[objectID]*storedImage{},
		aliases:    map[objectID]api.ImageAliasesEntry{},
		operations: map[string]*operation{},
		programs:   builtInPrograms(),
	}
	s.backups = map[objectID][]byte{}
	s.applications = map[string]Application{}
	s.addDefaults()
	s.addRoutes()
	listener, err := net.Listen("unix", s.socket)
	testbed.Must(t, err)
	s.serve(listener)
	return s
}

// Socket is the path of the server's socket.
func (s *Server) Socket() string { return s.socket }

// TakeRequests gives the method and the address of each request since the last call, apart from websockets and SFTP.
func (s *Server) TakeRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.requests
	s.requests = nil
	return taken
}

// Listen opens the server to TLS on loopback, and gives the address.
func (s *Server) Listen() string {
	s.t.Helper()
	pair, err := tls.X509KeyPair(s.certPEM, s.keyPEM)
	testbed.Must(s.t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	testbed.Must(s.t, err)
	s.serve(listener)
	return listener.Addr().String()
}

func (s *Server) serve(listener net.Listener) {
	server := &http.Server{Handler: s.routes, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }() // it ends with an error when it is closed
	s.t.Cleanup(func() { _ = server.Close() })
}

func (s *Server) addRoutes() {
	s.route("/", func(*request) (response, error) { return response{}, notFound("not found") })
	s.route("GET /1.0", s.getServer)
	s.route("PATCH /1.0", s.patchServer)
	s.route("GET /1.0/cluster/members", s.listMembers)
	s.addObjectRoutes()
	s.addPartRoutes()
	s.addInstanceRoutes()
	s.addSnapshotRoutes()
	s.addImageRoutes()
	s.addCopyRoutes()
	s.addTrustRoutes()
	s.addOperationRoutes()
}

// passwordKey is a key of which the server only says that it is set.
const passwordKey = "core.trust_password"

func (s *Server) getServer(r *request) (response, error) {
	fingerprint, err := shared.CertFingerprintStr(string(s.certPEM))
	if err != nil {
		return response{}, err
	}
	var info api.Server
	info.APIVersion = "1.0"
	info.APIExtensions = []string{"network_acl", "network_type_macvlan", "migration_pre_copy"}
	info.APIExtensions = append(info.APIExtensions, "instance_pool_move", "custom_volume_refresh")
	info.APIExtensions = slices.Concat(info.APIExtensions, partExtensions, s.options.Extensions)
	info.Auth = "untrusted"
	if !s.trusts(r) {
		return response{body: info}, nil
	}
	info.Auth = "trusted"
	info.Config = map[string]any{}
	for key, value := range s.config {
		info.Config[key] = value
	}
	if s.config[passwordKey] != "" {
		info.Config[passwordKey] = true
	}
	info.Environment = api.ServerEnvironment{
		Architectures:           []string{architecture()},
		Certificate:             string(s.certPEM),
		CertificateFingerprint:  fingerprint,
		Driver:                  "lxc",
		Server:                  s.options.Product,
		ServerClustered:         s.isCluster(),
		ServerName:              "fake",
		ServerVersion:           cmp.Or(s.options.Version, "5.0.2"),
		StorageSupportedDrivers: []api.ServerStorageDriverInfo{{Name: "dir"}},
	}
	return response{body: info, etag: etagOf(s.config)}, nil
}

func (s *Server) patchServer(r *request) (response, error) {
	var patch object
	if err := r.decodeIfMatch(etagOf(s.config), &patch); err != nil {
		return response{}, err
	}
	maps.Copy(s.config, patch.Config)
	dropEmpty(s.config)
	return response{}, nil
}

// architecture is this machine's, as LXD spells it.
func architecture() string {
	if runtime.GOARCH == "arm64" {
		return "aarch64"
	}
	return "x86_64"
}
