package apt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// configDir holds all of apt's settings, and configFolders are those in it that apt reads.
const configDir = "/etc/apt"

var configFolders = []string{"apt.conf.d", "auth.conf.d", "preferences.d", "sources.list.d", "trusted.gpg.d"}

// runAsPending runs one of apt's programs in a folder. In a dry run it reads its settings as pending work would leave them.
func (m *Manager) runAsPending(ctx context.Context, env modules.Env, dir string, argv []string) (_ proc.Result, err error) {
	if env.Untrusted || env.Pending.Empty() {
		return m.runIn(ctx, dir, argv)
	}
	view := m.system.View(env)
	willChange := func(folder string) bool { return view.HasPendingIn(filepath.Join(configDir, folder)) }
	if !willChange("") && !slices.ContainsFunc(configFolders, willChange) {
		return m.runIn(ctx, dir, argv)
	}
	// It lasts only for the call, since it may hold credentials.
	root, err := os.MkdirTemp("", "trueup-apt-")
	if err != nil {
		return proc.Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	config := &configCopy{view: view, root: root}
	if err := config.write(ctx); err != nil {
		return proc.Result{}, fmt.Errorf("cannot show apt its pending settings: %w", err)
	}
	return m.runIn(ctx, dir, argv, "APT_CONFIG="+config.entryPoint())
}

// configCopy is configDir as pending work would leave it, in a temporary folder. What stays as it is, is a link.
type configCopy struct {
	view *tool.View
	root string
	// keys counts the pending keys that have been copied.
	keys int
}

// entryPoint is the file that leads apt to the copy.
func (c *configCopy) entryPoint() string { return filepath.Join(c.root, "entry.conf") }

func (c *configCopy) write(ctx context.Context) error {
	// apt's own unprivileged user checks the signatures.
	if err := os.Chmod(c.root, 0o755); err != nil {
		return err
	}
	etc := filepath.Join(c.root, "etc")
	if err := os.WriteFile(c.entryPoint(), fmt.Appendf(nil, "Dir::Etc \"%s/\";\n", etc), 0o644); err != nil {
		return err
	}
	for _, folder := range append([]string{""}, configFolders...) {
		if err := c.copyFolder(ctx, filepath.Join(configDir, folder), filepath.Join(etc, folder)); err != nil {
			return err
		}
	}
	return nil
}

// copyFolder copies the files in a folder, which need not exist.
func (c *configCopy) copyFolder(ctx context.Context, source, target string) error {
	folder, err := c.view.Find("name", source)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(target, 0o755), os.Chmod(target, 0o755)); err != nil {
		return err
	}
	return c.view.Children(folder, func(name string, _ *hostfs.Place) error {
		return c.copyFile(ctx, filepath.Join(source, name), filepath.Join(target, name))
	})
}

// copyFile leaves out what is no file, or has content that is not known yet.
func (c *configCopy) copyFile(ctx context.Context, source, target string) error {
	place, err := c.view.Find("name", source)
	if err != nil || !place.Node.Is(hostfs.File) || place.Node.Content.Unknown {
		return err
	}
	if !c.isPending(place) {
		return os.Symlink(place.Path, target)
	}
	var text string
	err = c.view.Inspect(func(files *fileplan.Draft) (err error) {
		text, err = tool.Read(ctx, files, place)
		return err
	})
	namesKeys := source == SourcesFile || filepath.Dir(source) == SourcesDir
	if err == nil && namesKeys {
		text, err = c.withCopiedKeys(ctx, text)
	}
	if err != nil {
		return err
	}
	mode := fs.FileMode(place.Node.Mode).Perm()
	// apt would build its cache again for each call, if a source were newer than that.
	longAgo := time.Unix(1, 0)
	return errors.Join(os.WriteFile(target, []byte(text), mode), os.Chmod(target, mode), os.Chtimes(target, longAgo, longAgo))
}

func (c *configCopy) isPending(place *hostfs.Place) bool {
	_, isPending := c.view.Pending.Get(fileplan.Key(place.Path))
	return isPending
}

// signedBy matches the option that names a source's key, in both formats. Its second group is the path.
var signedBy = tool.Pattern(`(?i)(signed-by[=:]\s*)(/[^\s,\]]+)`)

// withCopiedKeys has a file of sources name a copy of each of its keys.
func (c *configCopy) withCopiedKeys(ctx context.Context, sources string) (_ string, err error) {
	rewritten := signedBy().ReplaceAllStringFunc(sources, func(option string) string {
		parts := signedBy().FindStringSubmatch(option)
		key, findErr := c.view.Find("name", parts[2])
		if findErr != nil || !c.isPending(key) {
			return option
		}
		c.keys++
		copied := filepath.Join(c.root, fmt.Sprint("key", c.keys, filepath.Ext(parts[2])))
		err = errors.Join(err, c.copyFile(ctx, parts[2], copied))
		return parts[1] + copied
	})
	return rewritten, err
}
