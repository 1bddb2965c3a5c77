package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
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
	if s.scratch, err = NewScratch(s.cache.dir); err != nil {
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
	err = s.listen(ctx, append(hosts, OpenTofuRegistry, TerraformRegistry))
	// A lock file that cannot be read is for init to complain of.
	if name, _ := in.subcommand(); err == nil && (name == "init" || !in.IsBinary) && (lockErr == nil || errors.Is(lockErr, fs.ErrNotExist)) {
		err = s.prepare(ctx, locks)
	}
	if err != nil {
		s.stop()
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
	return !slices.ContainsFunc([]string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"},
		func(name string) bool { return env.Get(name) != os.Getenv(name) })
}

func (s *Session) listen(ctx context.Context, hosts []string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	secret, settings := rand.Text(), s.cache.Settings
	s.fronted, s.auth = map[string][]block{}, map[string]string{}
	hosts = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(hosts))), func(host string) bool {
		if !settings.allowsHost(host) || !sameNetwork(s.in.Env) {
			return true
		}
		var err error
		if !isPublic(host) {
			s.auth[host], err = settings.authorization(ctx, host)
		}
		var services []block
		if err == nil {
			services, err = s.cache.front(ctx, host, "http://"+listener.Addr().String()+"/"+secret, s.auth[host])
		}
		if err != nil {
			s.cache.warn("%v; it is not cached", err)
			return true
		}
		s.fronted[host] = services
		return false
	})
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	s.proxy = newProxy(life, s.cache, hosts, secret)
	server := &http.Server{Handler: s.proxy, ReadHeaderTimeout: 10 * time.Second}
	s.serve = func() { _ = server.Serve(listener) } // it ends when it is closed
	s.stop = func() { end(); _, _ = server.Close(), listener.Close() }
	config, err := s.scratch.Write("cli.tfrc", []byte(settings.fronted(s.fronted)))
	s.Env = Environ{"TF_CLI_CONFIG_FILE=" + config, "TF_PLUGIN_CACHE_DIR="}
	return err
}

// manages reports whether init would get a provider through the proxy.
func (s *Session) manages(p Provider) bool {
	return s.fronted[p.Host] != nil && s.cache.Settings.direct(p)
}

// prepare gets ready to link what init would otherwise install just as the lock file has it. Whatever fails here is left to init.
func (s *Session) prepare(ctx context.Context, locks []Locked) error {
	if s.unlocked {
		return s.hint()
	}
	if !s.in.installs() {
		s.cache.Mend(ctx, s.stack)
		return s.cache.unlink(s.stack, locks)
	}
	trees := make([]*tree, len(locks))
	parallel.Each(len(locks), fetchJobs, func(i int) {
		l := locks[i]
		// An upgrade may have no use for the locked version, and a copy that is in place needs no download.
		info, err := os.Lstat(s.stack.place(l))
		if !s.manages(l.Provider) || err == nil && info.IsDir() || s.in.hasFlag("upgrade") && s.cache.tree(l.For(Native), l.Hashes...) == nil {
			return
		}
		if trees[i], err = s.cache.provide(ctx, l, s.auth[l.Host], true); err != nil && refusal(err) == 0 && ctx.Err() == nil {
			s.cache.warn("%v", err)
		}
	})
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

// Finish stops the proxy, and swaps the copies that init made for links. What goes wrong is only a warning: the stack works without.
func (s *Session) Finish(ctx context.Context, succeeded bool) {
	s.stop()
	var err error
	if s.hinted {
		err = s.endHint()
	}
	if !succeeded {
		s.distrust()
	}
	if locks, lockErr := ReadLock(s.stack.lockFile()); lockErr == nil && succeeded && (s.in.installs() || !s.in.IsBinary) {
		errs := make([]error, len(locks))
		parallel.Each(len(locks), fetchJobs, func(i int) { errs[i] = s.absorb(ctx, locks[i]) })
		err = errors.Join(err, errors.Join(errs...))
	}
	if err = errors.Join(err, s.scratch.Close()); err != nil {
		s.cache.warn("after init: %v", err)
	}
}

// distrust has all that a failed command used read in full the next time, in case the disk has damaged it without a trace.
func (s *Session) distrust() {
	for _, link := range s.cache.links(s.stack) {
		_ = os.Remove(s.cache.target(link) + sealSuffix) // it may be gone already
	}
	for _, release := range s.proxy.served.Range {
		_ = os.Remove(filepath.Join(s.cache.stored(release.(*answer).SHA256), "content"+sealSuffix))
	}
}

func (s *Session) absorb(ctx context.Context, l Locked) error {
	place := s.stack.place(l)
	if info, _ := os.Lstat(place); info == nil || !info.IsDir() || !s.manages(l.Provider) {
		return nil
	}
	t, err := s.cache.adopt(ctx, l, place)
	if t == nil || err != nil {
		return err
	}
	return errors.Join(t.link(place), s.remember(l))
}
