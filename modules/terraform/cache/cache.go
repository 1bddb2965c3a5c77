package cache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/trueup-dev/trueup/modules/lib/download"
)

// Cache is the providers in the download store, and what their registries have said. It is safe for concurrent use.
type Cache struct {
	dir string
	// Settings is the configuration of the one user that it works for. It is nil in a
	// server, whose clients trust neither each other nor each other's registries.
	Settings *Settings
	notify   func(message string)

	// down holds, by host, when it last could not be reached.
	down sync.Map
	// warned holds the warnings that a user has been given, each of which is given once.
	warned sync.Map
	// mu guards users, which counts a server's uses of each entry.
	mu    sync.Mutex
	users map[string]int

	originRequests, staleAnswers, downloads atomic.Int64
}

// New opens the cache in trueup's cache folder. Warn, which may be nil, receives what goes wrong without stopping the work.
func New(cacheDir string, settings *Settings, warn func(message string)) *Cache {
	// Links into the store are told by their targets, so its path must have one spelling.
	_ = os.MkdirAll(cacheDir, 0o700) // The first use says why it cannot be made.
	resolved, err := filepath.EvalSymlinks(cacheDir)
	if err == nil {
		cacheDir = resolved
	}
	return &Cache{dir: cacheDir, Settings: settings, notify: warn}
}

// shared reports whether this is a server's cache.
func (c *Cache) shared() bool { return c.Settings == nil }

func (c *Cache) warn(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if !c.shared() {
		_, said := c.warned.LoadOrStore(message, true)
		if said {
			return
		}
	}
	if c.notify != nil {
		c.notify(message)
	}
}

// entry opens a place in the store. A server lets go of it once nobody uses it, so that it can be cleaned.
func (c *Cache) entry(sum string) (e *download.Entry, done func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, err = download.Open(c.dir, sum)
	if err != nil || !c.shared() {
		return e, func() {}, err
	}
	if c.users == nil {
		c.users = map[string]int{}
	}
	c.users[sum]++
	return e, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.users[sum]--
		if c.users[sum] == 0 {
			delete(c.users, sum)
			e.Release()
		}
	}, nil
}

// stored names a place in the store without making it.
func (c *Cache) stored(parts ...string) string {
	return filepath.Join(c.dir, "store", filepath.Join(parts...))
}

func (c *Cache) path(parts ...string) string {
	return filepath.Join(c.dir, "terraform", filepath.Join(parts...))
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}
