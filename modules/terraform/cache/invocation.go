package cache

import (
	"path/filepath"
	"slices"
	"strings"
)

// Invocation is a command line, with the place and the environment that it runs in.
type Invocation struct {
	Argv []string
	Dir  string
	Env  Environ
	// IsBinary is set if Argv[0] is tofu or terraform, and not a program that may call them.
	IsBinary bool
	// Registries are fronted beside the public ones and those of the lock file.
	Registries []string
}

// isBinary tells tofu and terraform by name, also with a version as in terraform-1.9 or tofu_1.11.5.
var isBinary = pattern(`(tofu|terraform)([-_.]?v?[0-9][0-9.]*)?`)

// subcommand gives the binary's subcommand and its index, or "" for a program that is no binary.
func (in Invocation) subcommand() (string, int) {
	if !in.IsBinary {
		return "", 0
	}
	for i := 1; i < len(in.Argv); i++ {
		if !strings.HasPrefix(in.Argv[i], "-") {
			return in.Argv[i], i
		}
	}
	return "", 0
}

func (in Invocation) stack() Stack {
	dir := in.Dir
	_, end := in.subcommand()
	for _, arg := range in.Argv[:end] {
		named, ok := strings.CutPrefix(arg, "-chdir=")
		if ok {
			// The kernel follows a link before it looks at "..", and filepath.Join does not.
			dir = named
			if !filepath.IsAbs(named) {
				dir = in.Dir + "/" + named
			}
		}
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil {
		dir = resolved
	}
	return StackIn(dir, in.Env)
}

// binary names the binary whose configuration applies.
func (in Invocation) binary() string {
	if in.IsBinary {
		return in.Argv[0]
	}
	return DefaultBinary()
}

// hasFlag reports whether init gets one of some flags, on the command line or from the environment.
func (in Invocation) hasFlag(names ...string) bool {
	words := slices.Concat(in.Argv[1:], strings.Fields(in.Env.Get("TF_CLI_ARGS")), strings.Fields(in.Env.Get("TF_CLI_ARGS_init")))
	return slices.ContainsFunc(words, func(word string) bool {
		word = strings.Trim(word, `"'`)
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		return strings.HasPrefix(word, "-") && slices.Contains(names, name)
	})
}

// installs reports whether it is an init that takes providers from their usual sources.
func (in Invocation) installs() bool {
	name, _ := in.subcommand()
	return name == "init" && !in.hasFlag("plugin-dir", "from-module", "help", "h", "version", "v") && exists(in.stack().Dir)
}
