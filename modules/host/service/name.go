package service

import (
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

const (

	// maxName is the length of the longest name of a unit, and of a file.
	maxName = 255

	// probeInstance is an instance that nothing uses. systemd describes a template only by way of an instance.
	probeInstance = "trueup-probe"
)

var unitTypes = []string{
	".service", ".socket", ".timer", ".path", ".target", ".mount", ".automount", ".swap", ".slice", ".scope", ".device",
}

var namePattern = tool.Pattern(`^[\w\\][\w:.\\-]*(@[\w:.@\\-]*)?$`)

// isUnitName reports whether systemd takes a name that has its type. One bad name makes it refuse a whole query.
func isUnitName(name string) bool {
	name = queryName(name)
	return len(name) <= maxName && namePattern().MatchString(name)
}

// queryName is the name under which systemd is asked about a unit.
func queryName(name string) string {
	if isTemplate(name) {
		return instanceOf(name, probeInstance)
	}
	return name
}

// unitName gives a name without a type that of a service.
func unitName(name string) string {
	if slices.Contains(unitTypes, path.Ext(name)) {
		return name
	}
	return name + ".service"
}

// templateOf is the template of an instance or of a template, and otherwise empty.
func templateOf(name string) string {
	prefix, _, isTemplated := strings.Cut(name, "@")
	if isTemplated {
		return prefix + "@" + path.Ext(name)
	}
	return ""
}

func isTemplate(name string) bool { return templateOf(name) == name }

func instanceOf(template, instance string) string {
	return strings.Replace(template, "@", "@"+instance, 1)
}

// activatedBy is the service that a timer, a socket or a path starts by default, and otherwise empty.
func activatedBy(name string) string {
	unitType := path.Ext(name)
	if unitType != ".timer" && unitType != ".socket" && unitType != ".path" {
		return ""
	}
	service := strings.TrimSuffix(name, unitType) + ".service"
	if !isUnitName(service) {
		return ""
	}
	return service
}

// withActivated lists a unit, and then the service that it activates, if any.
func withActivated(name string) []string {
	service := activatedBy(name)
	if service == "" {
		return []string{name}
	}
	return []string{name, service}
}

// fileNames are the names of the files that may define a unit.
func fileNames(name string) []string {
	template := templateOf(name)
	if template == "" || template == name {
		return []string{name}
	}
	return []string{name, template}
}

// unitPaths are the paths in some folders that may define a unit, the one that wins first.
func unitPaths(name string, dirs []string) []string {
	var paths []string
	for _, file := range fileNames(name) {
		for _, dir := range dirs {
			paths = append(paths, dir+"/"+file)
		}
	}
	return paths
}

// dropInFolders are the names of the folders that may hold a unit's drop-ins.
func dropInFolders(name string) []string {
	var folders []string
	for _, file := range fileNames(name) {
		folder := file + ".d"
		if len(folder) <= maxName {
			folders = append(folders, folder)
		}
	}
	return folders
}
