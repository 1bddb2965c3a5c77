package dnf

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// The places of dnf's settings.
const (
	ConfigFile      = "/etc/dnf/dnf.conf"
	RepositoriesDir = "/etc/yum.repos.d"
	varsDir         = "/etc/dnf/vars"
	// overridesDir is where dnf5's config-manager keeps its changes to repositories.
	overridesDir = "/etc/dnf/repos.override.d"
)

// The folders that dnf reads unless it is told of others.
var (
	defaultRepositoryDirs = []string{RepositoriesDir, "/etc/yum/repos.d", "/etc/distro.repos.d", "/usr/share/dnf5/repos.d"}
	defaultVarsDirs       = []string{"/usr/share/dnf5/vars.d", "/etc/yum/vars", varsDir}
)

// SourcePaths lists the settings and the repositories.
func (*Manager) SourcePaths() []string {
	return []string{ConfigFile, RepositoriesDir + "/", varsDir + "/", "/etc/dnf/modules.d/"}
}

// settings are the files that decide what dnf's index holds, as pending work would leave them.
type settings struct {
	main string
	// repositories and variables are in the order in which dnf reads them.
	repositories, variables []settingsFile
	// keys are the pending keys and certificates that the repositories name.
	keys []settingsFile
	// isPending is set if any of that is not on the system yet.
	isPending bool
	// digest tells settings apart that need different indexes.
	digest string
}

type settingsFile struct {
	path, text string
}

// readSettings reads what dnf is shown. Under --no-exec that is nothing pending, since a setting can name code to load.
func (m *Manager) readSettings(ctx context.Context, env modules.Env) (*settings, error) {
	if env.Untrusted {
		env.Pending = nil
	}
	r := &settingsReader{view: m.system.View(env)}
	s := &settings{main: r.text(ctx, ConfigFile)}
	main := MainSection(s.main)
	for _, dir := range listOr(main.Get("reposdir"), defaultRepositoryDirs) {
		s.repositories = append(s.repositories, r.folder(ctx, dir, ".repo")...)
	}
	s.repositories = append(s.repositories, r.folder(ctx, overridesDir, ".repo")...)
	for _, dir := range listOr(main.Get("varsdir"), defaultVarsDirs) {
		s.variables = append(s.variables, r.folder(ctx, dir, "")...)
	}
	for _, path := range s.namedFiles() {
		if r.view.IsPending(path) {
			s.keys = append(s.keys, settingsFile{path: path, text: r.text(ctx, path)})
		}
	}
	s.isPending = r.isPending
	// The addresses of repositories hold the system's release.
	release, _ := m.system.ReadFile("/etc/os-release")
	all := fmt.Appendf(release, "%q %q %q %q", s.main, s.repositories, s.variables, s.keys)
	s.digest = fmt.Sprintf("%x", sha256.Sum256(all))
	return s, r.err
}

func listOr(value string, fallback []string) []string {
	if value == "" {
		return fallback
	}
	return SplitList(value)
}

// settingsReader remembers its errors, and whether it has met pending work. Like dnf, it passes over what it may not read.
type settingsReader struct {
	view      *tool.View
	isPending bool
	err       error
}

func (r *settingsReader) note(err error) {
	if err != nil && modules.AsFailure(err).Code != modules.Denied {
		r.err = errors.Join(r.err, err)
	}
}

func (r *settingsReader) text(ctx context.Context, path string) string {
	r.isPending = r.isPending || r.view.IsPending(path)
	text, err := r.view.Text(ctx, path)
	r.note(err)
	return text
}

func (r *settingsReader) folder(ctx context.Context, dir, suffix string) []settingsFile {
	r.isPending = r.isPending || r.view.HasPendingIn(dir)
	names, err := ListFiles(r.view, dir, suffix)
	r.note(err)
	var files []settingsFile
	for _, path := range names {
		files = append(files, settingsFile{path: path, text: r.text(ctx, path)})
	}
	return files
}

// ListFiles gives the paths in a folder that end in a suffix, and that are neither hidden nor folders.
func ListFiles(view *tool.View, dir, suffix string) ([]string, error) {
	place, err := view.Find("name", dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	err = view.Children(place, func(name string, child *hostfs.Place) error {
		if strings.HasSuffix(name, suffix) && name[0] != '.' && !child.Node.Is(hostfs.Dir) {
			paths = append(paths, filepath.Join(dir, name))
		}
		return nil
	})
	return paths, err
}

func (s *settings) sections() []Section {
	sections := ParseSections(s.main)
	for _, file := range s.repositories {
		sections = append(sections, ParseSections(file.text)...)
	}
	return sections
}

// namedFiles lists the keys and certificates on this host that the settings name.
func (s *settings) namedFiles() []string {
	var paths []string
	for _, section := range s.sections() {
		for _, key := range []string{"gpgkey", "sslcacert", "sslclientcert", "sslclientkey"} {
			for _, item := range SplitList(section.Get(key)) {
				paths = append(paths, strings.TrimPrefix(item, "file://"))
			}
		}
	}
	return tool.SortedSet(slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) }))
}

// priorities gives a function that ranks repositories by their ids. The lowest number wins.
func (s *settings) priorities() func(repository string) int {
	const defaultPriority = 99
	declared := map[string]int{}
	for _, section := range s.sections() {
		priority, err := strconv.Atoi(section.Get("priority"))
		if err == nil {
			declared[section.ID] = priority
		}
	}
	return func(repository string) int {
		priority, isDeclared := declared[repository]
		if !isDeclared {
			return defaultPriority
		}
		return priority
	}
}

// omitsDocs reports whether dnf has rpm leave documentation out, as it does in images for containers.
func (s *settings) omitsDocs() bool {
	return slices.Contains(SplitList(MainSection(s.main).Get("tsflags")), "nodocs")
}

// writeTo copies the settings into an empty folder, and gives the arguments that lead dnf to them.
func (s *settings) writeTo(root string) ([]string, error) {
	repositories := filepath.Join(root, "repositories")
	variables := filepath.Join(root, "variables")
	err := errors.Join(os.Mkdir(repositories, 0o700), os.Mkdir(variables, 0o700))
	write := func(path, text string) {
		err = cmp.Or(err, os.WriteFile(path, []byte(text), 0o600))
	}
	var renames []string
	// Backwards, so that a path comes before one that it starts with.
	for i, key := range slices.Backward(s.keys) {
		copied := filepath.Join(root, fmt.Sprint("key", i))
		write(copied, key.text)
		renames = append(renames, key.path, copied)
	}
	withCopiedKeys := strings.NewReplacer(renames...)
	for i, file := range s.repositories {
		// dnf5 reads its overrides from where they are.
		if filepath.Dir(file.path) != overridesDir {
			write(fmt.Sprintf("%s/%06d.repo", repositories, i), withCopiedKeys.Replace(file.text))
		}
	}
	for _, file := range s.variables {
		write(filepath.Join(variables, filepath.Base(file.path)), file.text)
	}
	config := filepath.Join(root, "dnf.conf")
	write(config, withCopiedKeys.Replace(cmp.Or(s.main, "[main]\n")))
	return []string{"--config=" + config, "--setopt=reposdir=" + repositories, "--setopt=varsdir=" + variables}, err
}
