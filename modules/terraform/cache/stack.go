package cache

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Stack is a root module's folder, and the data folder into which init installs.
type Stack struct{ Dir, DataDir string }

// StackIn is the stack of a binary that works in dir with an environment.
func StackIn(dir string, env Environ) Stack {
	return Stack{dir, absolute(dir, cmp.Or(env.Get("TF_DATA_DIR"), ".terraform"))}
}

func (s Stack) lockFile() string { return filepath.Join(s.Dir, LockFile) }

func (s Stack) place(l Locked) string {
	return filepath.Join(s.DataDir, "providers", l.For(Native).folder())
}

// Sources lists the files that make up the module in a folder.
func Sources(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		ext := filepath.Ext(strings.TrimSuffix(entry.Name(), ".json"))
		isSource := ext == ".tf" || ext == ".tofu"
		if isSource && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}
