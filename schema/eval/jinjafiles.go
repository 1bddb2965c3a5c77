package eval

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/schema/jinja"
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// This file gives Jinja other templates, and Ansible's lookups.

// SearchPath lists the folders in which Jinja looks for a file: each of some, and before it its "templates" or "files".
// They are the role of a template or a var-file, the folder of the file that uses that, the state's folder, and the template's own.
func SearchPath(template, fileDir, stateDir, subfolder string) []string {
	dirs := []string{fileDir, stateDir}
	role, _, isInRole := strings.CutLast(template, "/templates/")
	if !isInRole && slices.Contains([]string{"defaults", "vars"}, filepath.Base(fileDir)) {
		role, isInRole = filepath.Dir(fileDir), true
	}
	if isInRole {
		dirs = slices.Insert(dirs, 0, role)
	}
	if template != "" {
		dirs = append(dirs, filepath.Dir(template))
	}
	var all []string
	for _, dir := range dirs {
		all = append(all, filepath.Join(dir, subfolder), dir)
	}
	return all
}

// find gives the name by which to read a file, from the folder of the one at hand. It is empty if there is none.
func (h *jinjaHost) find(name, subfolder string) string {
	f := h.At.File
	// What playbook_dir or role_path has made absolute still lies beside the state.
	dir := h.onController(h.At.Scope.Dir())
	isBeside := strings.HasPrefix(name, dir+"/") || strings.HasPrefix(name, h.onController(h.rolePath())+"/")
	if source.IsAnchored(name) && !isBeside {
		return name
	}
	var candidates []string
	if isBeside {
		candidates = []string{filepath.Join(h.At.Scope.Dir(), python.Must(filepath.Rel(dir, name)))}
	} else {
		for _, dir := range SearchPath(h.template, f.Dir, h.At.Scope.Dir(), subfolder) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	i := slices.IndexFunc(candidates, source.IsRegular)
	if i < 0 {
		return ""
	}
	return python.Must(filepath.Rel(f.Dir, candidates[i]))
}

func (h *jinjaHost) read(given string, way Way) (path, text string) {
	path, text, err := h.At.Scope.ReadFile(h.At.File, given)
	if path != "" {
		h.NoteOrigin(way, path)
	}
	python.Check(err)
	return path, text
}

// mustFind is find for a lookup.
func (h *jinjaHost) mustFind(term any, subfolder string) string {
	given := h.find(python.Text(term), subfolder)
	if given == "" {
		python.Raise("there is no file %s", python.Text(term))
	}
	return given
}

func (h *jinjaHost) Load(name string, options syntax.Options) *syntax.Template {
	if known, ok := h.found[name]; ok {
		return known
	}
	var t *syntax.Template
	given := h.find(name, "templates")
	if given != "" {
		options.RawStrings = false
		t = h.parseFile(given, jinjaSource{options: options})
	}
	if h.found == nil {
		h.found = map[string]*syntax.Template{}
	}
	h.found[name] = t
	return t
}

func (h *jinjaHost) parseFile(given string, as jinjaSource) *syntax.Template {
	path, text := h.read(given, ByTemplate)
	if source.IsVault([]byte(text)) {
		python.Raise("%s: %w", path, source.ErrVault)
	}
	as.path = path
	t := python.Must(h.parseJinja(as, text))
	if !slices.Contains(h.loaded, t) {
		h.loaded = append(h.loaded, t)
	}
	return t
}

func (h *jinjaHost) Lookup(name string, terms []any, args *python.Args) (results []any, found bool) {
	var each func(term any) any
	switch name {
	case "env":
		each = h.variableOfEnvironment(args.Named("default", ""))
	case "vars":
		each = h.variableByName(args.Named("default", nil))
	case "file":
		each = h.fileText(python.Truth(args.Named("lstrip", false)), python.Truth(args.Named("rstrip", true)))
	case "template":
		each = h.templateText(args.Named("template_vars", &python.Dict{}), python.Truth(args.Named("convert_data", true)))
	default:
		return nil, false
	}
	for _, term := range terms {
		results = append(results, each(term))
	}
	return results, true
}

func (h *jinjaHost) variableOfEnvironment(fallback any) func(any) any {
	return func(name any) any {
		if text, isSet := h.entry(environment{given: h.Env}, python.Text(name)); isSet {
			return text
		}
		return python.Usable(fallback)
	}
}

func (h *jinjaHost) variableByName(fallback any) func(any) any {
	return func(name any) any {
		v := h.Variable(python.Text(name))
		if python.IsUndefined(v) && fallback != nil {
			return fallback
		}
		return python.Usable(v)
	}
}

// fileText reads a file. One that is a vault is a secret.
func (h *jinjaHost) fileText(trimsStart, trimsEnd bool) func(any) any {
	return func(name any) any {
		_, text := h.read(h.mustFind(name, "files"), ByReadFile)
		if source.IsVault([]byte(text)) {
			sealed := &yaml.Node{Kind: yaml.ScalarNode, Tag: source.VaultTag, Value: text, Line: h.Node.Line, Column: h.Node.Column}
			text = python.Text(python.Must(h.unseal(sealed)))
		}
		if trimsStart {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if trimsEnd {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		return text
	}
}

// templateText renders a template with the variables at hand, and some above them.
func (h *jinjaHost) templateText(more any, converts bool) func(any) any {
	return func(name any) any {
		if h.depth >= source.MaxNesting {
			python.Check(source.ErrTooDeep)
		}
		h.CountTurns(1)
		t := h.parseFile(h.mustFind(name, "templates"), jinjaSource{options: syntax.Defaults(), isTop: true})
		inner := &jinjaHost{Evaluation: h.Evaluation, template: t.Name, depth: h.depth + 1}
		defer h.Enter(h.WithVars(Definition{Value: h.fromPython(python.RequireMapping(more))}))()
		defer func() { h.loaded = append(h.loaded, inner.loaded...) }()
		text := python.Must(jinja.Render(t, inner))
		if converts {
			return jinja.Converted(text)
		}
		return text
	}
}

// WithVars is the place at hand, with a further layer of variables. That must be a mapping.
func (e *Evaluation) WithVars(layer Definition) *Frame {
	inner := *e.At
	inner.Vars = &Vars{Parent: e.At.Vars}
	e.Fail(inner.Vars.Define(e.Evaluator, []Definition{layer})...)
	return &inner
}
