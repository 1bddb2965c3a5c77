package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// Settings is the user's CLI configuration, merged from its files as one of the binaries would.
type Settings struct {
	env          Environ
	dir, home    string
	defaultHost  string
	blocks       []block
	installation *block
	pluginCache  string
}

// LoadSettings reads the configuration that a binary would find, if it started in dir with an environment.
func LoadSettings(binary, dir string, env Environ) (*Settings, error) {
	s := &Settings{
		env:         env,
		dir:         dir,
		home:        env.Get("HOME"),
		defaultHost: DefaultRegistry(binary),
		pluginCache: env.Get("TF_PLUGIN_CACHE_DIR"),
	}
	if s.home == "" {
		account, err := user.Current()
		if err == nil {
			s.home = account.HomeDir
		}
	}
	for _, path := range s.files() {
		if err := s.read(path); err != nil {
			return nil, fmt.Errorf("cannot read the CLI configuration %s: %w", path, err)
		}
	}
	return s, nil
}

// read merges in a file, if it exists.
func (s *Settings) read(path string) error {
	source, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	blocks, err := parseBlocks(source)
	if err != nil {
		return err
	}
	return s.merge(path, blocks)
}

// isFolder reports whether a path is a folder itself, and not a link to one.
func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (s *Settings) isTofu() bool { return s.defaultHost == OpenTofuRegistry }

func (s *Settings) configDir() string {
	dir := filepath.Join(s.home, ".terraform.d")
	xdg := s.env.Get("XDG_CONFIG_HOME")
	if s.isTofu() && xdg != "" && !exists(dir) {
		return filepath.Join(xdg, "opentofu")
	}
	return dir
}

// mainFile is the configuration file in the user's home. OpenTofu has two places of its own for it.
func (s *Settings) mainFile() string {
	common := filepath.Join(s.home, ".terraformrc")
	if !s.isTofu() {
		return common
	}
	own := filepath.Join(s.home, ".tofurc")
	if exists(own) {
		return own
	}
	xdg := s.env.Get("XDG_CONFIG_HOME")
	if xdg != "" && !exists(common) {
		return filepath.Join(xdg, "opentofu", "tofurc")
	}
	return common
}

// files lists the files of the configuration, in the order in which the binary reads them.
func (s *Settings) files() []string {
	named := cmp.Or(s.env.Get("TF_CLI_CONFIG_FILE"), s.env.Get("TERRAFORM_CONFIG"))
	if named != "" {
		return []string{absolute(s.dir, named)}
	}
	files := []string{s.mainFile()}
	entries, _ := os.ReadDir(s.configDir()) // Most users have none.
	for _, entry := range entries {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".tfrc") {
			files = append(files, filepath.Join(s.configDir(), entry.Name()))
		}
	}
	return files
}

// merge adds a file. Its blocks for a host or a helper replace those of earlier files.
func (s *Settings) merge(path string, blocks []block) error {
	earlier := s.installation != nil
	for _, b := range blocks {
		switch b.keys[0] {
		case "provider_installation":
			if earlier {
				return errors.New("another file has a provider_installation block too, and only one may")
			}
			s.installation = cmp.Or(s.installation, &block{keys: b.keys[:1]})
			s.installation.body = append(s.installation.body, b.nested(1).body...)
		case "plugin_cache_dir":
			s.pluginCache = cmp.Or(s.pluginCache, os.Expand(b.text(), s.env.Get))
		case "host", "credentials", "credentials_helper":
			b = b.nested(2)
			if len(b.keys) < 2 {
				continue
			}
			host, err := ParseHost(b.keys[1])
			if err == nil && b.keys[0] != "credentials_helper" {
				b.keys[1] = host
			}
			s.blocks = slices.DeleteFunc(s.blocks, func(old block) bool { return slices.Equal(old.keys, b.keys) })
			s.blocks = append(s.blocks, b)
		case "registry_protocols":
			// A file may have only one. For each setting, the first file counts.
			before, _ := s.find(b.keys[0])
			b = b.nested(1)
			b.body = slices.DeleteFunc(b.body, func(item block) bool { return before.child(item.keys[0]).keys != nil })
			b.body = append(b.body, before.body...)
			s.blocks = slices.DeleteFunc(s.blocks, func(old block) bool { return old.keys[0] == b.keys[0] })
			s.blocks = append(s.blocks, b)
		case "oci_default_credentials":
			s.blocks = append(s.blocks, anchored(b, "docker_style_config_files", filepath.Dir(path)))
		default:
			s.blocks = append(s.blocks, b)
		}
	}
	return nil
}

// anchored makes a list of paths absolute, since they are relative to a file that the merged one replaces.
func anchored(b block, name, dir string) block {
	for i, item := range b.body {
		if item.keys[0] == name {
			paths := make([]string, len(item.texts))
			for j, path := range item.texts {
				paths[j] = quote(absolute(dir, path))
			}
			b.body[i].literal = "[" + strings.Join(paths, ", ") + "]"
		}
	}
	return b
}

func (s *Settings) find(keys ...string) (block, bool) {
	i := slices.IndexFunc(s.blocks, func(b block) bool { return slices.Equal(b.keys, keys) })
	if i < 0 {
		return block{}, false
	}
	return s.blocks[i], true
}

// fronted is the whole configuration, with other services for some hosts. It has no
// plugin_cache_dir: the store does that job, and Terraform damages one that inits share.
func (s *Settings) fronted(hosts map[string][]block) string {
	blocks := slices.DeleteFunc(slices.Clone(s.blocks), func(b block) bool { return b.keys[0] == "host" && hosts[b.keys[1]] != nil })
	if s.installation != nil {
		blocks = append(blocks, *s.installation)
	}
	return render(blocks, "") + hostBlocks(hosts)
}

func hostBlocks(hosts map[string][]block) string {
	var out strings.Builder
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		fmt.Fprintf(&out, "host %s {\n  services = {\n%s  }\n}\n", quote(host), render(hosts[host], "    "))
	}
	return out.String()
}
