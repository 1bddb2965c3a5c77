package dnf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// keptFor is how long the file of a package that nothing installs stays in the cache.
const keptFor = 7 * 24 * time.Hour

func downloadsDir(env modules.Env) string { return filepath.Join(cacheDir(env), "packages") }

// downloads gives the files in the folders that match a pattern, by what they hold. It passes over those that are not whole.
func downloads(pattern string) map[build]string {
	paths, _ := filepath.Glob(pattern + "/*.rpm") // A pattern that is not valid matches nothing.
	found := map[build]string{}
	for _, path := range paths {
		header, err := unpack.ReadRPMHeader(path)
		if err == nil {
			found[buildOf(header)] = path
		}
	}
	return found
}

// Prefetch fetches for a whole batch, since each call of dnf loads the whole index. Inspect reports any failure.
func (m *Manager) Prefetch(ctx context.Context, env modules.Env, operations []packages.Operation) {
	db, err := m.readDatabase(ctx)
	if err == nil {
		_, _ = m.fetch(ctx, env, db, operations)
	}
}

// fetch gives the verified file of each package that some operations bring, by the names of the operations.
func (m *Manager) fetch(ctx context.Context, env modules.Env, db *database, operations []packages.Operation) (map[string]string, error) {
	m.fetchMu.Lock()
	defer m.fetchMu.Unlock()
	arrivals := slices.DeleteFunc(slices.Clone(operations), func(op packages.Operation) bool {
		return op.To == "" || slices.Contains(db.builds[op.Name], incoming(op))
	})
	missing := slices.DeleteFunc(slices.Clone(arrivals), func(op packages.Operation) bool { return m.verified[incoming(op)] != "" })
	if len(missing) > 0 {
		progress.Report(ctx, fmt.Sprintf("fetching %d packages", len(missing)))
		if err := m.download(ctx, env, db, missing); err != nil {
			return nil, err
		}
	}
	files := map[string]string{}
	for _, op := range arrivals {
		files[op.Name] = m.verified[incoming(op)]
	}
	return files, nil
}

// download has dnf go as far as it does before it installs: it fetches the files, checks them against the index,
// imports the keys that the repositories name, and checks the signatures. The keys go into a copy of rpm's database.
func (m *Manager) download(ctx context.Context, env modules.Env, db *database, arrivals []packages.Operation) (err error) {
	packages.DropOlder(downloadsDir(env), keptFor)
	home, err := os.MkdirTemp("", "trueup-rpm-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	variables, err := m.copyDatabase(ctx, home)
	if err != nil {
		return fmt.Errorf("cannot copy rpm's database: %w", err)
	}
	request := packages.Request{Options: packages.Options{NoRecommends: true}}
	for _, op := range arrivals {
		request.Targets = append(request.Targets, packages.Target{Name: op.Name, Version: op.To, Arch: op.Arch})
	}
	c := m.callFor(newTransaction(db, request), "--assumeyes", "--setopt=keepcache=1", "--setopt=destdir="+downloadsDir(env))
	c.variables = variables
	places := downloadsDir(env)
	if m.isDnf5() {
		// It checks signatures only on the way to a transaction, and keeps the files with the index.
		c.args = append(c.args, "--setopt=tsflags=test")
		places = filepath.Join(cacheDir(env), "*", "*", "packages")
	} else {
		c.args = append(c.args, "--downloadonly")
	}
	if _, err := m.mustRun(ctx, env, c); err != nil {
		m.dropUnverified(places)
		return err
	}
	found := downloads(places)
	for _, op := range arrivals {
		b := incoming(op)
		if found[b] == "" {
			return fmt.Errorf("dnf has left no file of %s", b)
		}
		m.verified[b] = found[b]
	}
	return nil
}

// dropUnverified keeps a file that dnf may have refused from being taken for a later download of the same build.
func (m *Manager) dropUnverified(places string) {
	for b, path := range downloads(places) {
		if m.verified[b] != path {
			_ = os.Remove(path) // dnf would check it again.
		}
	}
}

// copyDatabase copies rpm's database into an empty folder, and gives the variables that have rpm and dnf use the copy.
func (m *Manager) copyDatabase(ctx context.Context, home string) ([]string, error) {
	original, err := m.databasePath(ctx)
	if err != nil {
		return nil, err
	}
	copied := filepath.Join(home, "database")
	if err := os.CopyFS(copied, os.DirFS(m.system.Path(original))); tool.IgnoreNotExist(err) != nil {
		return nil, err
	}
	// These hold the locks of Berkeley DB, which rpm makes anew.
	shared, _ := filepath.Glob(copied + "/__db.*")
	for _, path := range shared {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(filepath.Join(home, ".rpmmacros"), []byte("%_dbpath "+copied+"\n"), 0o600); err != nil {
		return nil, err
	}
	variables := []string{"HOME=" + home, "XDG_CONFIG_HOME=" + filepath.Join(home, ".config")}
	used, err := m.databasePath(ctx, variables...)
	if err == nil && used != copied {
		err = fmt.Errorf("rpm would use %s all the same", used)
	}
	return variables, err
}
