package inventory

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// readSource reads what -i names.
func (inv *Inventory) readSource(given string) error {
	if listing, isListed := inv.options.Listings[given]; isListed {
		inv.addListing(listing)
		return nil
	}
	_, err := os.Stat(given)
	switch {
	case err != nil && strings.Contains(given, ","):
		inv.readList(given)
		return nil
	case source.IsDir(given):
		inv.dirs = append(inv.dirs, given)
		return inv.readTopFolder(given)
	}
	inv.dirs = append(inv.dirs, filepath.Dir(given))
	return inv.readFile(given)
}

func (inv *Inventory) readList(names string) {
	none := &varSet{file: source.Empty("--inventory", "")}
	for name := range strings.SplitSeq(names, ",") {
		if strings.TrimSpace(name) != "" {
			inv.addHosts(Ungrouped, source.Literal(strings.TrimSpace(name)), none)
		}
	}
}

// passedOver are the endings of the names that Ansible does not read in a folder.
var passedOver = strings.Fields(".pyc .pyo .swp .bak ~ .rpm .md .txt .rst .orig .cfg .retry")

// readTopFolder reads the files named *.ini only if there is no host without them. Ansible passed those over before 2.19, and reads them since.
func (inv *Inventory) readTopFolder(dir string) error {
	paths, err := filesIn(dir, 0)
	if err != nil {
		return err
	}
	before := len(inv.Hosts)
	var errs []error
	for _, readsINI := range []bool{false, true} {
		if readsINI && len(inv.Hosts) > before {
			break
		}
		for _, path := range paths {
			if strings.HasSuffix(path, ".ini") == readsINI {
				errs = append(errs, inv.readFile(path))
			}
		}
	}
	return errors.Join(errs...)
}

// filesIn lists the sources in a folder and those below it, in order.
func filesIn(dir string, depth int) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if depth > source.MaxNesting {
		return nil, fmt.Errorf("%s: %w", dir, source.ErrTooDeep)
	}
	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		isPassedOver := slices.ContainsFunc(passedOver, func(ending string) bool { return strings.HasSuffix(name, ending) })
		switch {
		case isPassedOver, name[0] == '.', slices.Contains([]string{"group_vars", "host_vars", "vars_plugins"}, name):
		case source.IsDir(path):
			inner, err := filesIn(path, depth+1)
			if err != nil {
				return nil, err
			}
			paths = append(paths, inner...)
		default:
			paths = append(paths, path)
		}
	}
	return paths, err
}

// readFile tells the format by the name, and if that has no extension by whether the text is a mapping in YAML.
func (inv *Inventory) readFile(path string) error {
	data, err := source.Read(path)
	extension := filepath.Ext(path)
	isYAML := source.HasYAMLExtension(path) || extension == ".json"
	switch {
	case err != nil:
		return err
	case source.IsProgram(path, data) && !isYAML:
		return inv.readProgram(path)
	case strings.HasPrefix(string(data), "#!/") && !isYAML:
		return fmt.Errorf("%s is a program that is not executable; `chmod +x` makes it so", path)
	case extension == ".toml":
		return fmt.Errorf("%s: an inventory in TOML is not supported; `ansible-inventory -i FILE --list --yaml --export` converts it", path)
	case source.IsVault(data):
		return fmt.Errorf("%s: a whole inventory in a vault is not supported, since reports show the names of hosts; "+
			"keep its secrets in a vault in group_vars", path)
	}
	f, err := inv.parse(path, data)
	isMapping := err == nil && len(f.Docs) > 0 && f.Docs[0].Kind == yaml.MappingNode
	switch {
	case isYAML && !isMapping && startsWithSection(data):
	case isYAML && err != nil:
		return err
	case isYAML, isMapping && extension != ".ini":
		inv.readYAML(f)
		return nil
	}
	return inv.readINI(path, data)
}

// startsWithSection reports whether a text is INI, whatever its name says.
func startsWithSection(data []byte) bool {
	return regexp.MustCompile(`^(\s*[#;].*\n)*\s*\[[\w.:-]+\]\s*\n`).Match(data)
}
