package filescan

import (
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// jinjaScan follows one template to the others that it loads, and to the files that it looks up.
type jinjaScan struct {
	*scanner
	at   place
	node *yaml.Node
	// top is the template that the state names.
	top  string
	seen map[string]bool
}

func (s *scanner) takeJinjaReads(at place, n *yaml.Node, path string) {
	scan := &jinjaScan{scanner: s, at: at, node: n, top: path, seen: map[string]bool{}}
	scan.follow(path, syntax.Defaults())
}

// follow passes over a template that cannot be read, which is reported where it is used.
func (j *jinjaScan) follow(path string, options syntax.Options) {
	if j.seen[path] {
		return
	}
	j.seen[path] = true
	text, _ := source.Read(path)
	t, err := syntax.Parse(path, string(text), options, path == j.top)
	if err != nil {
		return
	}
	templates := slices.Clone(t.Loads)
	for _, call := range t.Calls {
		function := call.Callee.(*syntax.Name).Name
		arguments := call.Positional
		switch {
		case len(arguments) == 0:
		case slices.Contains(fileFunctions, function):
			j.takeArgument(j.at, j.node, function, textsOf(arguments[0]))
		case isLookup(function, arguments[0], "file"):
			j.find(arguments[1:], "files")
		case isLookup(function, arguments[0], "template"):
			templates = append(templates, arguments[1:]...)
		}
	}
	for _, other := range j.find(templates, "templates") {
		j.follow(other, t.Options)
	}
}

func isLookup(function string, first syntax.Expr, name string) bool {
	given := textsOf(first)[0]
	return slices.Contains([]string{"lookup", "query", "q"}, function) && (given == name || given == "ansible.builtin."+name)
}

// find takes the files that some names may mean. One that only a host knows may be any in a folder that holds nothing else.
func (j *jinjaScan) find(names []syntax.Expr, subfolder string) (found []string) {
	dirs := eval.SearchPath(j.top, j.at.file.Dir, j.doc.Dir, subfolder)
	for _, spelling := range textsOf(names...) {
		if isOpen(spelling) {
			j.doubt(j.at, j.node, "only a host can tell which file "+filepath.Base(j.top)+" reads")
		}
		for _, dir := range dirs {
			if source.IsAnchored(spelling) || (isOpen(spelling) && filepath.Base(dir) != subfolder) {
				continue
			}
			for _, path := range slices.DeleteFunc(matches(source.Empty("", dir), spelling), source.IsDir) {
				j.note(path, spelling)
				found = append(found, path)
			}
		}
	}
	return found
}

// textsOf gives the spellings of what expressions of Jinja may come to. Each has at least one.
func textsOf(expressions ...syntax.Expr) []string {
	var all []string
	for _, e := range expressions {
		texts := constantTexts(e)
		if texts == nil {
			texts = []string{anyText}
		}
		all = append(all, texts...)
	}
	return all
}

func constantTexts(e syntax.Expr) []string {
	switch e := e.(type) {
	case *syntax.Constant:
		if text, isText := e.Value.(string); isText {
			return []string{text}
		}
	case *syntax.List:
		return textsOf(e.Items...)
	case *syntax.Conditional:
		return textsOf(e.Then, e.Else)
	case *syntax.Binary:
		if e.Operator == "~" || e.Operator == "+" {
			return product(textsOf(e.Left), textsOf(e.Right))
		}
		return textsOf(e.Left, e.Right)
	}
	return nil
}
