package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// Session is the cache at work for one command.
type Session struct {
	// Argv is the command to run, and Env what must be added to its environment.
	Argv []string
	Env  Environ

	cache   *Cache
	in      Invocation
	stack   Stack
	scratch *Scratch
	proxy   *Proxy
	// serve starts the proxy, and stop ends it.
	serve, stop func()
	// fronted holds the services that stand in for each host's, and auth the user's credentials for it.
	fronted map[string][]block
	auth    map[string]string
	// unlocked is set for an init of a stack that has no lock file, and hinted if it has been given a stand-in.
	unlocked, hinted bool
	// lead is held while other inits wait for what this one verifies.
	lead *os.File
}

// Start runs a proxy on loopback, and fetches what the stack's lock file names. The caller runs the command and then calls Finish.
func Start(ctx context.Context, cacheDir string, in Invocation, warn func(string)) (*Session, error) {
	hosts, err := parseHosts(in.Registries)
	if err != nil {
		return nil, err
	}
	settings, err := LoadSettings(in.binary(), in.Dir, in.Env)
	if err != nil {
		return nil, err
	}
	s := &Session{Argv: in.Argv, cache: New(cacheDir, settings, warn), in: in, stack: in.stack(), stop: func() {}}
	s.scratch, err = NewScratch(s.cache.dir)
	if err != nil {
		return nil, err
	}
	if in.installs() {
		dropDeadHint(s.stack.lockFile())
	}
	locks, lockErr := ReadLock(s.stack.lockFile())
	_, statErr := os.Lstat(s.stack.lockFile())
	s.unlocked = in.installs() && errors.Is(statErr, fs.ErrNotExist)
	for _, l := range locks {
		if settings.direct(l.Provider) {
			hosts = append(hosts, l.Host)
		}
	}
	// A lock file that cannot be read is for init to complain of.
	lockUsable := lockErr == nil || errors.Is(lockErr, fs.ErrNotExist)
	subcommand, _ := in.subcommand()
	mayInit := subcommand == "init" || !in.IsBinary
	err = s.listen(ctx, append(hosts, OpenTofuRegistry, TerraformRegistry))
	if err == nil && mayInit && lockUsable {
		err = s.prepare(ctx, locks)
	}
	if err != nil {
		s.stop()
		s.endLead()
		return nil, errors.Join(err, s.scratch.Close())
	}
	// An init is short and its heap small, so by default much of its start goes into collecting garbage.
	if in.installs() && in.Env.Get("GOGC") == "" {
		s.Env = append(s.Env, "GOGC=400")
	}
	go s.serve()
	return s, nil
}

// sameNetwork reports whether the command would reach the origins as this process does.
func sameNetwork(env Environ) bool {
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if env.Get(name) != os.Getenv(name) {
			return false
		}
	}
	return true
}

// listen sets up a proxy for those of the hosts that it can front, and the CLI configuration that leads to it.
func (s *Session) listen(ctx context.Context, hosts []string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	secret := rand.Text()
	base := "http://" + listener.Addr().String() + "/" + secret
	s.fronted = map[string][]block{}
	s.auth = map[string]string{}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if !s.cache.Settings.allowsHost(host) || !sameNetwork(s.in.Env) {
			continue
		}
		if err := s.front(ctx, host, base); err != nil {
			s.cache.warn("%v; it is not cached", err)
		}
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s.proxy = newProxy(life, s.cache, slices.Sorted(maps.Keys(s.fronted)), secret)
	server := &http.Server{Handler: s.proxy, ReadHeaderTimeout: 10 * time.Second}
	s.serve = func() { _ = server.Serve(listener) } // It ends when it is closed.
	s.stop = func() {
		end()
		_ = server.Close()
		_ = listener.Close()
	}
	config, err := s.scratch.Write("cli.tfrc", []byte(s.cache.Settings.fronted(s.fronted)))
	if err != nil {
		return err
	}
	s.Env = Environ{"TF_CLI_CONFIG_FILE=" + config, "TF_PLUGIN_CACHE_DIR="}
	return nil
}

// front notes the user's credentials for a host, and the services that lead to the proxy at base in its place.
func (s *Session) front(ctx context.Context, host, base string) error {
	if !isPublic(host) {
		auth, err := s.cache.Settings.authorization(ctx, host)
		if err != nil {
			return err
		}
		s.auth[host] = auth
	}
	services, err := s.cache.front(ctx, host, base, s.auth[host])
	if err != nil {
		return err
	}
	s.fronted[host] = services
	return nil
}

// manages reports whether init would get a provider through the proxy.
func (s *Session) manages(p Provider) bool {
	return s.fronted[p.Host] != nil && s.cache.Settings.direct(p)
}

// prepare gets ready to link what init would otherwise install just as the lock file has it. Whatever fails here is left to init.
func (s *Session) prepare(ctx context.Context, locks []Locked) error {
	if s.unlocked {
		return s.hint(ctx)
	}
	if !s.in.installs() {
		s.cache.Mend(ctx, s.stack)
		return s.cache.unlink(s.stack, locks)
	}
	trees := make([]*tree, len(locks))
	parallel.Each(len(locks), fetchJobs, func(i int) { trees[i] = s.prefetch(ctx, locks[i]) })
	// Init hashes each installed provider when it sets up the backend, ignores the result, and hashes it again when it comes
	// to install. Between the two it asks for versions, so links that are made then are verified once.
	s.proxy.beforeVersions = sync.OnceFunc(func() {
		for i, t := range trees {
			if t == nil {
				continue
			}
			if err := t.link(s.stack.place(locks[i])); err != nil {
				s.cache.warn("cannot link %s: %v", locks[i].Provider, err)
			}
		}
	})
	return errors.Join(context.Cause(ctx), s.cache.unlink(s.stack, locks))
}

// prefetch gives the tree to link for a lock's entry, or nil if that provider is left to init.
func (s *Session) prefetch(ctx context.Context, l Locked) *tree {
	if !s.manages(l.Provider) || isFolder(s.stack.place(l)) {
		return nil
	}
	// An upgrade may have no use for the locked version, so that is not downloaded.
	if s.in.hasFlag("upgrade") && s.cache.tree(l.For(Native), l.Hashes...) == nil {
		return nil
	}
	t, err := s.cache.provide(ctx, l, s.auth[l.Host], true)
	if err != nil && refusal(err) == 0 && ctx.Err() == nil {
		s.cache.warn("%v", err)
	}
	return t
}

// Finish stops the proxy, and swaps the copies that init made for links. What goes wrong is only a warning: the stack works without.
func (s *Session) Finish(ctx context.Context, succeeded bool) {
	s.stop()
	defer s.endLead()
	var err error
	if s.hinted {
		err = s.endHint()
	}
	if !succeeded {
		s.unsealUsed()
	}
	locks, lockErr := ReadLock(s.stack.lockFile())
	mayHaveInstalled := s.in.installs() || !s.in.IsBinary
	if lockErr == nil && succeeded && mayHaveInstalled {
		errs := make([]error, len(locks))
		parallel.Each(len(locks), fetchJobs, func(i int) { errs[i] = s.replaceWithLink(ctx, locks[i]) })
		err = errors.Join(err, errors.Join(errs...))
	}
	if err = errors.Join(err, s.scratch.Close()); err != nil {
		s.cache.warn("after init: %v", err)
	}
}

// unsealUsed has all that a failed command used read in full the next time, in case the disk has damaged it without a trace.
func (s *Session) unsealUsed() {
	for _, link := range s.cache.links(s.stack) {
		_ = os.Remove(s.cache.target(link) + sealSuffix) // It may be gone already.
	}
	for _, release := range s.proxy.served.Range {
		_ = os.Remove(filepath.Join(s.cache.stored(release.(*answer).SHA256), "content"+sealSuffix))
	}
}

// replaceWithLink moves the copy that init has made of a provider into the store, if the lock's entry vouches for it.
func (s *Session) replaceWithLink(ctx context.Context, l Locked) error {
	place := s.stack.place(l)
	if !isFolder(place) || !s.manages(l.Provider) {
		return nil
	}
	t, err := s.cache.adopt(ctx, l, place)
	if t == nil || err != nil {
		return err
	}
	return errors.Join(t.link(place), s.remember(l))
}
