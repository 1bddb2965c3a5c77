package schema

import (
	"errors"
	"slices"
)

// Secret says where a secret is read from: exactly one of Env, File and Command.
type Secret struct {
	Name    string
	Env     string
	File    string
	Command []string
	// Used is set if some resource or connection refers to it.
	Used bool
	// Dir is the folder that Command runs in: that of the file that declares it.
	Dir string
}

// Secrets lists the declared secrets by name.
func (d *Document) Secrets() []*Secret {
	var list []*Secret
	for _, name := range sortedKeys(d.secrets) {
		list = append(list, d.secrets[name])
	}
	return list
}

func (l *loader) declareSecret(entry pair, at *frame) {
	s := &Secret{Name: entry.key.Value, Dir: at.file.dir}
	first := l.doc.secrets[s.Name]
	if first == nil {
		l.doc.secrets[s.Name], l.secretPlaces[s.Name] = s, at.file.position(entry.key)
	}
	kinds := []string{"env", "file", "command"}
	pairs, _ := at.file.pairs(entry.value, "") // any fault leaves other than one pair
	if len(pairs) != 1 || !slices.Contains(kinds, pairs[0].key.Value) {
		// The line may hold the secret itself, so it is not shown.
		l.report(&Problem{
			Position: at.file.position(entry.key),
			Message:  "the secret " + s.Name + " needs one source: {env: NAME}, {file: PATH} or {command: [PROGRAM, ARGUMENT]}",
		})
		return
	}
	if err := l.secretSource(s, pairs[0], at); err != nil {
		l.report(at.file.place(pairs[0].value, err))
	}
	// A reusable include declares its secrets once for each use.
	if first != nil && (first.Env != s.Env || first.File != s.File || !slices.Equal(first.Command, s.Command)) {
		l.report(at.file.problem(entry.key, "duplicate secret %q; the first is at %s", s.Name, l.secretPlaces[s.Name]))
	}
}

func (l *loader) secretSource(s *Secret, p pair, at *frame) error {
	e := l.evaluation(at)
	const what = "the source of a secret"
	if p.key.Value != "command" {
		value, err := e.earlyText(p.value, what)
		if err == nil && p.key.Value == "file" {
			s.File, err = at.file.path(value)
		} else if s.Env = value; err == nil && value == "" {
			err = errors.New("the name of the variable is empty")
		}
		return err
	}
	v, err := e.early(p.value, what, false)
	if err != nil {
		return err
	}
	if script, ok := v.(string); ok {
		s.Command = []string{"/bin/sh", "-c", script}
		return (&coercion{evaluation: e, subject: "command", root: p}).checkShell()
	}
	if s.Command, err = e.texts(p.value, what); err == nil && len(s.Command) == 0 {
		err = errors.New("the command is empty")
	}
	return err
}
