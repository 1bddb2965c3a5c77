package schema

import (
	"cmp"
	"path/filepath"
	"strings"
)

func (l *loader) nameState() (err error) {
	l.doc.Named = l.options.Name != "" || l.named != nil
	switch {
	case l.options.Name != "":
		l.doc.Name = l.options.Name
	case l.named != nil:
		l.doc.Name, err = l.writtenName()
	default:
		l.doc.Name, err = NameByPaths(l.options.Paths)
		l.doc.Name = cmp.Or(l.options.DefaultName, l.doc.Name)
	}
	return err
}

func (l *loader) writtenName() (string, error) {
	node := l.named.pairs.Get("name")
	name, err := l.evaluation(l.named.at).EarlyText(node, "the state's name")
	if err == nil && name == "" {
		return "", l.named.at.File.Problem(node, "the state's name is empty")
	}
	return name, err
}

// NameByPaths is what the state at some paths is called if it has no name of its own.
func NameByPaths(paths []string) (string, error) {
	absolute := make([]string, len(paths))
	for i, path := range paths {
		var err error
		absolute[i], err = filepath.Abs(path)
		if err != nil {
			return "", err
		}
	}
	return strings.Join(absolute, ","), nil
}
