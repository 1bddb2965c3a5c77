package sysctl

import (
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// namePattern allows no empty part, so a name cannot lead out of /proc/sys.
var namePattern = tool.Pattern(`^[a-z]\w*([./][\w@:+-]+)+$`)

func swapSeparators(name string) string {
	return strings.NewReplacer(".", "/", "/", ".").Replace(name)
}

// canonical is the name with dots between its parts. A dot inside a part, as in eth0.100, is then a slash.
func canonical(name string) string {
	first := strings.IndexAny(name, "./")
	if first >= 0 && name[first] == '/' {
		return swapSeparators(name)
	}
	return name
}

// fileName is that of a parameter's own file. It sorts after 99-sysctl.conf, which is /etc/sysctl.conf.
func fileName(name string) string { return "99-trueup-" + fileSuffix(name) }

// lateFileName sorts after the fileName of every parameter.
func lateFileName(name string) string { return "99-trueup.late-" + fileSuffix(name) }

func fileSuffix(name string) string { return strings.ReplaceAll(name, "/", "%") + ".conf" }

// fileNames are those that a parameter's own file can have.
func fileNames(name string) []string { return []string{fileName(name), lateFileName(name)} }
