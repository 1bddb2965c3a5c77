package schema

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
)

// origin is somewhere that a value came from, which may make it private.
type origin struct {
	way way
	// name is that of a secret, a variable of the environment or a resource, or the path of a file.
	name string
}

type way int

const (
	bySecret way = iota
	byOutput
	byEnv
	byReadFile
	byTemplate
	byVarFile
	byPrivateLayer
)

// drawOn notes an origin of the value that is being worked out. How private it is can only be told
// once every secret is declared, so values carry their origins and not a verdict.
func (e *evaluation) drawOn(o origin) {
	if e.doc.origins[o] == nil {
		e.doc.origins[o] = &o
	}
	e.add(usage{origins: []*origin{e.doc.origins[o]}})
}

// privacyOf judges what was made from some origins.
func (d *Document) privacyOf(origins []*origin) privacy.Mark {
	var mark privacy.Mark
	for _, o := range origins {
		own, judged := d.marks[o]
		if !judged {
			own = d.judge(*o)
			d.marks[o] = own
		}
		mark = mark.Join(own)
	}
	return mark
}

// harmless are the variables of the environment that every login has, and that paths are made of.
var harmless = []string{"HOME", "USER", "LOGNAME", "PWD", "LANG", "TZ", "SHELL", "TERM", "PATH", "TMPDIR"}

func (d *Document) judge(o origin) privacy.Mark {
	switch o.way {
	case bySecret:
		return usesSecret(o.name)
	case byOutput:
		return privacy.Mark{Level: privacy.Secret, Reason: "it uses a sensitive output of " + o.name}
	case byEnv:
		return d.judgeVariable(o.name)
	case byPrivateLayer:
		return privacy.Mark{Level: privacy.Internal, Reason: "it is made from " + o.name + ", which others cannot read"}
	}
	mark := d.judgeSecretFile(o.name)
	if mark.Level == privacy.Secret || !d.IsPrivate(o.name) {
		return mark
	}
	mark = privacy.Mark{Level: privacy.Private, Reason: "it is made from " + filepath.Base(o.name) + ", which others cannot read"}
	if o.way == byVarFile {
		// It also holds the ordinary settings, which must not all turn private with its one password.
		mark.Level = privacy.Internal
	}
	return mark
}

func usesSecret(name string) privacy.Mark {
	return privacy.Mark{Level: privacy.Secret, Reason: "it uses the secret " + name}
}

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
	first, _ := os.Stat(a) // one that is missing has only its name
	second, _ := os.Stat(b)
	return a == b || first != nil && second != nil && os.SameFile(first, second)
}

// IsPrivate reports whether others cannot read a file, for its own mode or that of a folder above it. A pipe is private too.
func (d *Document) IsPrivate(path string) bool { return isPrivate(path, d.Folders) }

func isPrivate(path string, stateFolders []string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false // reading it has failed too
	}
	real, err := realPath(path)
	if err != nil || info.Mode()&0o004 == 0 {
		return true
	}
	for folder := filepath.Dir(real); folder != "/"; folder = filepath.Dir(folder) {
		info, err := os.Stat(folder)
		if err == nil && privacy.Shields(folder, uint32(info.Mode().Perm()), real, stateFolders) {
			return true
		}
	}
	return false
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// hides reports whether the run's report hides what was made from some origins.
func (d *Document) hides(origins []*origin) bool {
	return d.privacyOf(origins).Level >= privacy.HiddenFrom(d.public)
}

// stateFolders lists the real folders of the state's files.
func (l *loader) stateFolders() []string {
	dirs := map[string]bool{}
	for _, f := range l.files {
		if !f.isVarFile {
			dirs[f.dir] = true
		}
	}
	var folders []string
	for _, dir := range sortedKeys(dirs) {
		real, err := filepath.EvalSymlinks(dir)
		if err == nil {
			folders = append(folders, real)
		}
	}
	return folders
}

// PrivateTexts lists what expressions have read from the environment and from files, as far as that is at least this private.
func (d *Document) PrivateTexts(level privacy.Level) []string {
	var texts []string
	for _, o := range d.origins {
		readsText := o.way == byEnv || o.way == byReadFile
		if !readsText || d.privacyOf([]*origin{o}).Level < level {
			continue
		}
		if o.way == byEnv {
			texts = append(texts, d.Env[o.name])
		} else {
			texts = append(texts, d.texts[o.name])
		}
	}
	return texts
}

// filesRead lists the files among some origins that readFile has read.
func filesRead(origins []*origin) []string {
	var paths []string
	for _, o := range origins {
		if o.way == byReadFile {
			paths = append(paths, o.name)
		}
	}
	return paths
}
