package cache

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// noToken stands in the paths of a server that has no token.
const noToken = "-"

var isToken = pattern(`[A-Za-z0-9_-]{16,}`)

// ServerOptions describe a long-running cache.
type ServerOptions struct {
	CacheDir, Listen, Token string
	CertFile, KeyFile       string
	// Registries are the only ones that it asks. The default is the two public ones.
	Registries []string
	Warn       func(message string)
}

// Server is a cache for several clients.
type Server struct {
	// URL is where it listens.
	URL string

	options ServerOptions
	address *net.TCPAddr
	tls     *tls.Config
}

// NewServer checks the options. It does not listen yet.
func NewServer(o ServerOptions) (*Server, error) {
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %q: %w", o.Listen, err)
	case (o.CertFile == "") != (o.KeyFile == ""):
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	case !address.IP.IsLoopback() && (o.Token == "" || o.CertFile == ""):
		return nil, fmt.Errorf("%s is beyond loopback, and clients send their registry credentials there: give --token, --tls-cert and --tls-key", o.Listen)
	}
	o.Registries, err = parseHosts(o.Registries)
	if err != nil {
		return nil, err
	}
	if err := checkToken(o.Token); err != nil {
		return nil, err
	}
	if len(o.Registries) == 0 {
		o.Registries = []string{OpenTofuRegistry, TerraformRegistry}
	}
	s := &Server{options: o, address: address}
	if o.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot load the certificate: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	return s, nil
}

func checkToken(token string) error {
	if token != "" && !isToken(token) {
		return errors.New("the token must be 16 or more letters, digits, - and _, as from `openssl rand -hex 16`")
	}
	return nil
}

func parseHosts(names []string) (hosts []string, err error) {
	for _, name := range names {
		host, hostErr := ParseHost(name)
		hosts = append(hosts, host)
		err = errors.Join(err, hostErr)
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts))), err
}

// Serve calls ready once it listens, and answers until ctx ends. Transfers in flight then have a little time to finish.
func (s *Server) Serve(ctx context.Context, ready func()) error {
	listener, err := net.Listen("tcp", s.address.String())
	if err != nil {
		return err
	}
	s.URL = "http://" + listener.Addr().String()
	if s.tls != nil {
		s.URL = "https://" + listener.Addr().String()
		listener = tls.NewListener(listener, s.tls)
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	p := newProxy(life, New(s.options.CacheDir, nil, s.options.Warn), s.options.Registries, cmp.Or(s.options.Token, noToken))
	p.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	p.mux.HandleFunc("GET /metrics", p.metrics)
	p.mux.HandleFunc("GET /{secret}/config", p.config)
	server := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	ready()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(life, 15*time.Second)
	defer cancel()
	_ = server.Shutdown(drain) // What is left is cut off.
	return server.Close()
}

func (p *Proxy) metrics(w http.ResponseWriter, r *http.Request) {
	if p.secret != noToken && !p.admits(w, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	counter := func(name, help string, value int64) {
		name = "trueup_cache_" + name + "_total"
		_, _ = fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s counter\n%[1]s %[3]d\n", name, help, value)
	}
	counter("requests", "Requests of the registry protocol.", p.requests.Load())
	counter("refused", "Requests with a wrong token or an expired address.", p.refused.Load())
	counter("failures", "Requests that neither the origin nor the store could answer.", p.failures.Load())
	counter("packages_served", "Packages sent to clients.", p.archives.Load())
	counter("downloads", "Downloads of packages that were started or resumed.", p.cache.downloads.Load())
	counter("origin_requests", "Requests to origins for anything but packages.", p.cache.originRequests.Load())
	counter("stale_answers", "Earlier answers that were used because the origin gave none.", p.cache.staleAnswers.Load())
}

// config writes the `host` blocks for a client that reaches this server at the URL in the query.
func (p *Proxy) config(w http.ResponseWriter, r *http.Request) {
	if !p.admits(w, r.PathValue("secret")) {
		return
	}
	hosts := map[string][]block{}
	for _, host := range p.hosts {
		services, err := p.cache.front(r.Context(), host, r.FormValue("url")+"/"+p.secret, "")
		if err != nil {
			p.cache.warn("%v", err)
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		hosts[host] = services
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprint(w, hostBlocks(hosts)) // A client that has gone needs no answer.
}

// CheckClient refuses a server's URL and token if they are malformed, or would send credentials in the clear.
func CheckClient(address, token string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.RawQuery != "" || !isWeb(u) {
		return fmt.Errorf("%q is not a server's URL, such as https://cache.example.com:7443", address)
	}
	if u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return errors.New("clients send their registry credentials to the cache, so beyond loopback its URL must be https")
	}
	return checkToken(token)
}

// ClientConfig asks a server for the CLI configuration that leads init to it.
func ClientConfig(ctx context.Context, address, token string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*askLimit)
	defer cancel()
	address = strings.TrimSuffix(address, "/")
	a, err := new(Cache).get(ctx, address+"/"+cmp.Or(token, noToken)+"/config?url="+url.QueryEscape(address), "")
	if refusal(err) == http.StatusForbidden {
		return "", fmt.Errorf("%s refuses the token; give the server's own with --token or TRUEUP_CACHE_TOKEN", address)
	}
	if err != nil {
		return "", fmt.Errorf("cannot get the configuration from %s: %w", address, err)
	}
	return string(a.Body), nil
}
