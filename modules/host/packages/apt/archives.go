package apt

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// archivesDir is where apt looks for a package's file before it fetches that.
const archivesDir = "/var/cache/apt/archives"

// keptFor is how long the file of a package that no plan wants any more stays in the cache.
const keptFor = 7 * 24 * time.Hour

// archive is the file of one version of a package.
type archive struct {
	// selector is NAME=VERSION.
	selector string
	// name is the one that apt gives the file.
	name   string
	sha256 string
}

func cachedArchives(env modules.Env) string { return filepath.Join(env.CacheDir, "apt", "archives") }

// pathIn is the archive's place in the cache. Its listing lies beside it.
func (a archive) pathIn(env modules.Env) string {
	return filepath.Join(cachedArchives(env), a.sha256+".deb")
}

// archivesOf asks the index for the files that some operations install, by the names of their packages.
func (m *Manager) archivesOf(ctx context.Context, env modules.Env, operations []packages.Operation) (map[string]archive, error) {
	operations = slices.DeleteFunc(slices.Clone(operations), func(op packages.Operation) bool { return op.To == "" })
	if len(operations) == 0 {
		return nil, nil
	}
	show := []string{"show", "--"}
	for _, op := range operations {
		show = append(show, op.Name+"="+op.To)
	}
	out, err := m.query(ctx, env, command("apt-cache", packages.Options{}), show...)
	if err != nil {
		return nil, err
	}
	listed := map[string]archive{}
	for _, record := range ParseStanzas(out) {
		if !sumPattern().MatchString(record["sha256"]) {
			continue
		}
		name := fmt.Sprintf("%s_%s_%s.deb", record["package"], strings.ReplaceAll(record["version"], ":", "%3a"), record["architecture"])
		found := archive{name: filepath.Base(name), sha256: record["sha256"]}
		listed[record["package"]+":"+record["architecture"]] = found
		_, known := listed[record["package"]]
		if !known {
			listed[record["package"]] = found
		}
	}
	archives := map[string]archive{}
	for _, op := range operations {
		found, known := listed[op.Name]
		if !known {
			return nil, fmt.Errorf("the index has no SHA256 for the file of %s", op.Name)
		}
		found.selector = op.Name + "=" + op.To
		archives[op.Name] = found
	}
	return archives, nil
}

var sumPattern = tool.Pattern(`^[0-9a-f]{64}$`)

// fetch puts some archives in the cache, unless they are there.
func (m *Manager) fetch(ctx context.Context, env modules.Env, archives map[string]archive) error {
	if err := os.MkdirAll(cachedArchives(env), 0o700); err != nil {
		return err
	}
	var missing []archive
	for _, a := range archives {
		isCached := os.Chtimes(a.pathIn(env), time.Now(), time.Now()) == nil
		if !isCached && a.copy(m.system.Path(archivesDir+"/"+a.name), a.pathIn(env)) != nil {
			missing = append(missing, a)
		}
	}
	packages.DropOlder(cachedArchives(env), keptFor)
	if missing == nil {
		return nil
	}
	progress.Report(ctx, fmt.Sprintf("fetching %d packages", len(missing)))
	return m.download(ctx, env, missing)
}

// download has apt fetch archives, which it refuses to do from a source that it does not trust.
func (m *Manager) download(ctx context.Context, env modules.Env, archives []archive) (err error) {
	staging, err := m.newStaging(ctx, env)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	argv := slices.Concat(command("apt-get", packages.Options{}), cacheSettings(env), m.indexSettings(env), []string{"-q", "download", "--"})
	for _, a := range archives {
		argv = append(argv, a.selector)
	}
	if _, err := m.runAsPending(ctx, env, staging, argv); err != nil {
		return err
	}
	for _, a := range archives {
		if err := a.copy(filepath.Join(staging, a.name), a.pathIn(env)); err != nil {
			return err
		}
	}
	return nil
}

// newStaging makes a temporary folder for apt to fetch into. apt's own unprivileged user can reach it, since apt would otherwise fetch as root.
func (m *Manager) newStaging(ctx context.Context, env modules.Env) (string, error) {
	fetcher, err := m.system.View(env).Accounts.User(ctx, "_apt")
	if err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp("", "trueup-apt-")
	if err == nil && fetcher != nil && m.system.Privileged {
		err = os.Chown(staging, fetcher.UID, -1)
	}
	return staging, err
}

// copy makes a file at target, if the one at source is the archive.
func (a archive) copy(source, target string) error {
	from, err := regular.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	return durable.Write(target, 0o644, func(to io.Writer) error {
		hash := sha256.New()
		_, err := io.Copy(io.MultiWriter(to, hash), from)
		if err == nil && hex.EncodeToString(hash.Sum(nil)) != a.sha256 {
			return fmt.Errorf("%s is not the file that the index lists", a.name)
		}
		return err
	})
}

// Reuse moves the files that a plan has fetched to where apt looks for them, and verifies them once more on the way.
func (m *Manager) Reuse(ctx context.Context, env modules.Env, operations []packages.Operation) error {
	cached, _ := os.ReadDir(cachedArchives(env)) // Without the folder there is nothing to hand over.
	if len(cached) == 0 {
		return nil
	}
	archives, err := m.archivesOf(ctx, env, operations)
	for _, a := range archives {
		handed := a.copy(a.pathIn(env), m.system.Path(archivesDir+"/"+a.name))
		err = errors.Join(err, tool.IgnoreNotExist(handed))
		_ = os.Remove(a.pathIn(env)) // Both are only a cache, and may never have been made.
		_ = os.Remove(listingPath(a.pathIn(env)))
	}
	return err
}
