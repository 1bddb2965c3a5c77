// Package registry reads and writes OCI registries. It finds credentials and
// certificates, retries what may pass, keeps to each registry's rate limit, and
// verifies all content against its digest.
package registry

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Connection is how one host is reached, as a state file's `registry` connection spells it.
type Connection struct {
	Host     string `json:"host"`
	Username string `json:"username"`
	Password string `json:"password"`
	// CA, Cert and Key are paths of PEM files.
	CA   string `json:"ca"`
	Cert string `json:"cert"`
	Key  string `json:"key"`
	// Insecure allows plain HTTP, and TLS that cannot be verified.
	Insecure bool `json:"insecure"`
	// Concurrency is the most requests at a time; zero means DefaultConcurrency.
	Concurrency int `json:"concurrency"`
}

// DecodeConnections reads a state's registry connections, in the order of their names.
func DecodeConnections(declared map[string]jsontext.Value) ([]Connection, error) {
	var all []Connection
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		var c Connection
		if err := json.Unmarshal(declared[key], &c); err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

// DefaultConcurrency is how many requests a registry gets at a time until it answers 429.
const DefaultConcurrency = 16

// Access is what a caller brings to a registry.
type Access struct {
	// Connections may be for any hosts. A host that has none uses the Docker and Podman files.
	Connections []Connection
	// NoExec forbids running a credential helper. A request that needs one fails with ErrNoExec.
	NoExec bool
	// Anonymous leaves the Docker and Podman files unread.
	Anonymous bool
	// Writes says that the caller means to write to the repository. A read that is denied may then ask for the right to push.
	Writes bool
}

// Pool shares sockets, tokens and rate limits among all who use a registry. The zero Pool is ready for use.
type Pool struct {
	// Backoff is the first wait between attempts, and Stall how long a socket may be silent. Zero means the default.
	Backoff, Stall time.Duration
	// RateLimitWait, unless zero, is how long a request puts up with a rate limit. It is for a caller who can do without the registry.
	RateLimitWait time.Duration

	mu    sync.Mutex
	hosts map[Connection]*host
}

// Open gives a repository. It sends nothing.
func (p *Pool) Open(repository name.Repository, access Access) (*Repository, error) {
	connection, err := access.connectionFor(repository.RegistryStr())
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts == nil {
		p.hosts = map[Connection]*host{}
	}
	if p.hosts[connection] == nil {
		p.hosts[connection] = &host{
			Connection: connection,
			registry:   repository.Registry,
			backoff:    cmp.Or(p.Backoff, 200*time.Millisecond),
			stall:      cmp.Or(p.Stall, 90*time.Second),
			gate:       newGate(cmp.Or(connection.Concurrency, DefaultConcurrency), p.RateLimitWait),
			pinging:    newLock(),
			grants:     map[string]*grant{},
			accounts:   map[authn.AuthConfig]*account{},
		}
	}
	return &Repository{name: repository, host: p.hosts[connection], access: access}, nil
}

// connectionFor gives the one connection that is declared for a host, or else one with the defaults.
func (a Access) connectionFor(host string) (Connection, error) {
	connection := Connection{Host: host}
	found := false
	for _, c := range a.Connections {
		registry, err := name.NewRegistry(c.Host)
		if err != nil {
			return Connection{}, fmt.Errorf("the registry connection for %q needs a host such as registry.example:5000, with no scheme or path", c.Host)
		}
		c.Host = registry.RegistryStr()
		if c.Host != host {
			continue
		}
		if found && c != connection {
			return Connection{}, fmt.Errorf("two registry connections are for %s; keep one", c.Host)
		}
		connection = c
		found = true
	}
	return connection, nil
}

// host is one registry.
type host struct {
	Connection
	registry       name.Registry
	backoff, stall time.Duration
	gate           *gate

	// pinging guards scheme and wire, which do not change once scheme is set.
	pinging lock
	scheme  string
	wire    http.RoundTripper

	mu        sync.Mutex
	challenge transport.Challenge
	grants    map[string]*grant
	accounts  map[authn.AuthConfig]*account
}

func loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err == nil {
		address = host
	}
	return address == "localhost" || net.ParseIP(strings.Trim(address, "[]")).IsLoopback()
}

// lock is a mutex whose waiters give up when their time is over.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l lock) release() { <-l }
