package locale

import (
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// namePattern matches LANGUAGE[_TERRITORY][.CODESET][@MODIFIER].
var namePattern = tool.Pattern(`^[A-Za-z]\w*(\.[A-Za-z0-9][\w-]*)?(@[\w-]+)?$`)

// split takes a name apart. The modifier keeps its "@".
func split(name string) (base, codeset, modifier string) {
	rest, _, _ := strings.Cut(name, "@")
	base, codeset, _ = strings.Cut(rest, ".")
	return base, codeset, name[len(rest):]
}

// normal spells a name as the C library looks it up, and as `locale -a` prints it: en_US.utf8.
func normal(name string) string {
	base, codeset, modifier := split(name)
	if codeset == "" {
		return name
	}
	return base + "." + normalCodeset(codeset) + modifier
}

func normalCodeset(codeset string) string {
	plain := strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(codeset))
	if strings.Trim(plain, "0123456789") == "" {
		return "iso" + plain
	}
	return plain
}

// sourceOf names the file that defines a locale.
func sourceOf(name string) string {
	base, _, modifier := split(name)
	return base + modifier
}

// langpackOf names the package of Red Hat's family that brings a locale.
func langpackOf(name string) string {
	base, _, _ := split(name)
	language, _, _ := strings.Cut(base, "_")
	return "glibc-langpack-" + language
}

func isBuiltIn(name string) bool { return name == "C" || name == "POSIX" }

// recipe is a line of /etc/locale.gen.
type recipe struct {
	Name    string `json:"name"`
	Charset string `json:"charset"`
}

func (r recipe) String() string { return strings.TrimSpace(r.Name + " " + r.Charset) }

// parseRecipe reads a line that is no comment.
func parseRecipe(line string) (r recipe, ok bool) {
	words := strings.Fields(line)
	if len(words) != 2 || words[0][0] == '#' {
		return recipe{}, false
	}
	return recipe{Name: words[0], Charset: words[1]}, true
}

// names lists the normal names that a recipe gives. One without a codeset also gives the name with it.
func (r recipe) names() []string {
	base, codeset, modifier := split(r.Name)
	if codeset != "" {
		return []string{normal(r.Name)}
	}
	return []string{r.Name, normal(base + "." + r.Charset + modifier)}
}
