package facts

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// System is the distribution.
type System struct {
	ID      string `json:"id"`
	Family  string `json:"family"`
	Version string `json:"version"`
	// Release is Version, with Debian's point release.
	Release  string `json:"release"`
	Major    *int   `json:"major"`
	Codename string `json:"codename"`
}

// operatingSystem gives facts.os. Its values are empty where there is no distribution, as in some containers.
func operatingSystem() (System, error) {
	release, err := os.ReadFile("/etc/os-release")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return System{}, err
	}
	system := parseRelease(string(release))
	pointRelease := textOf("/etc/debian_version")
	if system.ID == "debian" && strings.HasPrefix(pointRelease, system.Version+".") {
		system.Release = pointRelease
	}
	return system, nil
}

func parseRelease(release string) System {
	fields := map[string]string{}
	for line := range strings.Lines(release) {
		if key, text, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			fields[key] = strings.Trim(text, `"'`)
		}
	}
	system := System{ID: fields["ID"], Version: fields["VERSION_ID"], Release: fields["VERSION_ID"], Codename: fields["VERSION_CODENAME"]}
	// ID_LIKE lists the nearest relative first, so its last word is the family.
	relatives := strings.Fields(fields["ID"] + " " + fields["ID_LIKE"])
	if len(relatives) > 0 {
		system.Family = relatives[len(relatives)-1]
	}
	digits, _, _ := strings.Cut(fields["VERSION_ID"], ".")
	major, err := strconv.Atoi(digits)
	if err == nil {
		system.Major = &major
	}
	return system
}
