package dnf

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

// reasonFiles are where dnf 4 and dnf5 record why each package was installed.
var reasonFiles = []string{"/var/lib/dnf/history.sqlite", "/var/lib/dnf/history.sqlite-wal", "/usr/lib/sysimage/libdnf5/packages.toml"}

// reasons is what dnf said while its records had a stamp.
type reasons struct {
	Stamp     string   `json:"stamp"`
	Automatic []string `json:"automatic"`
}

// Automatic lists the packages whose reason is a dependency, weak or not. Only dnf can read its records,
// so its answer is kept until those change.
func (m *Manager) Automatic(ctx context.Context, env modules.Env) ([]string, error) {
	stamp, err := m.reasonsStamp(ctx)
	if stamp == "" {
		return nil, err
	}
	path := filepath.Join(cacheDir(env), "reasons.json")
	known := cache.Get[reasons](path)
	if known.Stamp == stamp {
		return known.Automatic, nil
	}
	records, err := m.repoquery(ctx, env, []string{"reason"}, "--disablerepo=*", "--installed")
	if err != nil {
		return nil, err
	}
	known = reasons{Stamp: stamp}
	for _, r := range records {
		reason := strings.ToLower(strings.Join(r.list(0), ""))
		if strings.HasSuffix(reason, "dependency") {
			known.Automatic = append(known.Automatic, r.name+":"+r.arch)
		}
	}
	_ = cache.Put(path, known) // It only saves time.
	return known.Automatic, nil
}

// reasonsStamp changes with dnf's records, and is empty if it has none. It goes by their content, since even a reader touches them.
func (m *Manager) reasonsStamp(ctx context.Context) (string, error) {
	stamp := ""
	for _, path := range reasonFiles {
		file, err := os.Open(m.system.Path(path))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		sum, _, err := content.Hash(ctx, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", err
		}
		stamp += sum
	}
	return stamp, nil
}

// MarkManual gives packages the reason "user".
func (m *Manager) MarkManual(ctx context.Context, env modules.Env, names []string) error {
	if err := m.awaitLocks(ctx); err != nil {
		return err
	}
	db, err := m.readDatabase(ctx)
	if err != nil {
		return err
	}
	reason := "install"
	if m.isDnf5() {
		reason = "user"
	}
	args := []string{"--assumeyes", "--cacheonly", "--disablerepo=*", "mark", reason}
	for _, name := range names {
		for _, b := range db.builds[name] {
			args = append(args, b.String())
		}
	}
	_, err = m.mustRun(ctx, env, call{args: args, commits: true})
	return err
}
