package schema

import (
	"fmt"
	"os"
	"path/filepath"
)

func (l *loader) topFiles() []*file {
	var files []*file
	for _, path := range l.options.Paths {
		names := []string{path}
		if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
			if names, err = yamlFiles(path); err == nil && len(names) == 0 {
				err = fmt.Errorf("%s holds no *.yaml or *.yml file", path)
			}
			l.halt(err)
		}
		for _, name := range names {
			f, err := l.open(name)
			if l.halt(err); err == nil {
				f.isTop, files = true, append(files, f)
			}
		}
	}
	return files
}

// yamlFiles lists a folder's state files. Hidden ones are an editor's or another tool's.
func yamlFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if ext := filepath.Ext(name); (ext == ".yaml" || ext == ".yml") && name[0] != '.' && !entry.IsDir() {
			names = append(names, filepath.Join(dir, name))
		}
	}
	return names, err
}

// open parses a file, once however it is named.
func (l *loader) open(name string) (*file, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	identity := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		identity = resolved
	}
	if f := l.files[identity]; f != nil {
		return f, nil
	}
	var data []byte
	if name == "-" {
		name = l.options.StdinName
		if data, err = readStdin(l.options.Stdin); err != nil {
			err = fmt.Errorf("cannot read %s: %w", name, err)
		}
	} else {
		data, err = readPath(name)
		l.doc.Files = append(l.doc.Files, path)
	}
	if err != nil {
		return nil, err
	}
	f, err := parseFile(name, filepath.Dir(path), data)
	if err == nil {
		l.files[identity] = f
	}
	return f, err
}
