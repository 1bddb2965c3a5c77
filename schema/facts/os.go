package facts

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// operatingSystem gives facts.os. Its values are empty where there is no distribution, as in some containers.
func operatingSystem() (map[string]any, error) {
	release, err := os.ReadFile("/etc/os-release")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseRelease(string(release)), nil
}

func parseRelease(release string) map[string]any {
	fields := map[string]string{}
	for line := range strings.Lines(release) {
		if key, text, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			fields[key] = strings.Trim(text, `"'`)
		}
	}
	system := map[string]any{
		"id":       fields["ID"],
		"family":   "",
		"version":  fields["VERSION_ID"],
		"major":    nil,
		"codename": fields["VERSION_CODENAME"],
	}
	// ID_LIKE lists the nearest relative first, so its last word is the family.
	relatives := strings.Fields(fields["ID"] + " " + fields["ID_LIKE"])
	if len(relatives) > 0 {
		system["family"] = relatives[len(relatives)-1]
	}
	digits, _, _ := strings.Cut(fields["VERSION_ID"], ".")
	major, err := strconv.Atoi(digits)
	if err == nil {
		system["major"] = major
	}
	return system
}
