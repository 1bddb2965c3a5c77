package schema

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
)

// privacyOf judges what was made from some origins.
func (d *Document) privacyOf(origins ...*eval.Origin) privacy.Mark {
	var mark privacy.Mark
	for _, o := range origins {
		own, judged := d.marks[o]
		if !judged {
			own = d.judge(o)
			d.marks[o] = own
		}
		mark = mark.Join(own)
	}
	return mark
}

// whyHidden gives the reason for which the run's report hides what was made from some origins, or nothing.
func (d *Document) whyHidden(origins []*eval.Origin) string {
	mark := d.privacyOf(origins...)
	if mark.Level < privacy.HiddenFrom(d.public) {
		return ""
	}
	return mark.Reason
}

func (d *Document) judge(o *eval.Origin) privacy.Mark {
	switch o.Way {
	case eval.BySecret:
		return usesSecret(o.Name)
	case eval.ByOutput:
		return privacy.Mark{Level: privacy.Secret, Reason: "it uses a sensitive output of " + o.Name}
	case eval.ByEnv:
		return d.judgeVariable(o.Name)
	case eval.ByPrivateLayer:
		return madeFromClosed(o.Name, privacy.Internal)
	case eval.ByVarFile:
		// It also holds the ordinary settings, which must not all turn private with its one password.
		return d.judgeFile(o.Name, privacy.Internal)
	}
	return d.judgeFile(o.Name, privacy.Private)
}

func usesSecret(name string) privacy.Mark {
	return privacy.Mark{Level: privacy.Secret, Reason: "it uses the secret " + name}
}

func madeFromClosed(name string, level privacy.Level) privacy.Mark {
	return privacy.Mark{Level: level, Reason: "it is made from " + name + ", which others cannot read"}
}

// harmless are the variables of the environment that every login has, and that paths are made of.
var harmless = []string{"HOME", "USER", "LOGNAME", "PWD", "LANG", "TZ", "SHELL", "TERM", "PATH", "TMPDIR"}

func (d *Document) judgeVariable(name string) privacy.Mark {
	for _, secret := range d.Secrets() {
		if secret.Env == name {
			return usesSecret(secret.Name)
		}
	}
	if slices.Contains(harmless, name) {
		return privacy.Mark{}
	}
	return privacy.Mark{Level: privacy.Internal, Reason: "it uses " + name + " from the environment"}
}

// judgeFile gives a file that is no secret's the level ifClosed, if others cannot read it.
func (d *Document) judgeFile(path string, ifClosed privacy.Level) privacy.Mark {
	mark := d.judgeSecretFile(path)
	if mark.Level == privacy.Secret || !d.IsPrivate(path) {
		return mark
	}
	return madeFromClosed(filepath.Base(path), ifClosed)
}

// judgeSecretFile finds out whether a file is that of a declared secret, by any of its names.
func (d *Document) judgeSecretFile(path string) privacy.Mark {
	for _, secret := range d.Secrets() {
		if secret.File != "" && sameFile(secret.File, path) {
			return usesSecret(secret.Name)
		}
	}
	return privacy.Mark{}
}

func sameFile(a, b string) bool {
	if a == b {
		return true
	}
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// IsPrivate reports whether others cannot read a file.
func (d *Document) IsPrivate(path string) bool { return d.closed.IsClosed(path) }

// PrivateTexts lists what expressions have read from the environment and from files, as far as that is at least this private.
func (d *Document) PrivateTexts(level privacy.Level) []string {
	var texts []string
	for _, o := range d.evaluator.AllOrigins() {
		switch {
		case o.Way == eval.ByEnv && d.privacyOf(o).Level >= level:
			texts = append(texts, d.Env[o.Name])
		case o.Way == eval.ByReadFile && d.privacyOf(o).Level >= level:
			texts = append(texts, d.texts[o.Name])
		}
	}
	return texts
}

// noteFolders lists the real folders of the state files that have been read so far.
func (l *loader) noteFolders() {
	dirs := map[string]bool{}
	for _, f := range l.files.Files() {
		if f.Role != source.VarFile {
			dirs[f.Dir] = true
		}
	}
	l.doc.Folders = nil
	for _, dir := range lists.SortedKeys(dirs) {
		real, err := filepath.EvalSymlinks(dir)
		if err == nil {
			l.doc.Folders = append(l.doc.Folders, real)
		}
	}
	l.doc.closed = privacy.Files{StateFolders: l.doc.Folders}
	clear(l.doc.marks) // they were judged by the folders that were known before
}
