package dnfrepository

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
)

// canonicalKey gives one name to the settings that dnf has two for.
func canonicalKey(key string) string {
	switch key {
	case "excludepkgs":
		return "exclude"
	case "pkg_gpgcheck":
		return "gpgcheck"
	}
	return key
}

// settingOf finds the field that holds a key.
func (s *spec) settingOf(key string) (setting, bool) {
	settings := s.settings()
	i := slices.IndexFunc(settings, func(one setting) bool { return one.key == canonicalKey(key) })
	if i < 0 {
		return setting{}, false
	}
	return settings[i], true
}

// normalise gives a value in the spelling that the kind would write.
func normalise(key, value string) string {
	one, hasField := new(spec).settingOf(key)
	if !hasField {
		return strings.ReplaceAll(value, "\n", " ")
	}
	if one.set(value) {
		value, _ = one.get()
	}
	return value
}

func findSection(text, id string) (dnf.Section, bool) {
	sections := dnf.ParseSections(text)
	i := slices.IndexFunc(sections, func(section dnf.Section) bool { return section.ID == id })
	if i < 0 {
		return dnf.Section{}, false
	}
	return sections[i], true
}

// lineEnd is the one that a file uses.
func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// terminated ends the last line of a text, if it has one.
func terminated(text, end string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + end
}

// edit is what is wanted of a section.
type edit struct {
	id      string
	options []dnf.Option
	// whole is set if the section is to hold nothing else.
	whole bool
	// implied holds the values that dnf takes for some keys if a section lacks them.
	implied map[string]string
}

// apply changes the lines that differ, and keeps every other byte. A section that is missing goes at the end.
func (e edit) apply(text string) string {
	end := lineEnd(text)
	section, exists := findSection(text, e.id)
	if !exists {
		if strings.TrimSpace(text) != "" {
			text = terminated(text, end) + end
		}
		text += "[" + e.id + "]" + end
		section = dnf.Section{End: len(text)}
		e.implied = nil
	}
	var out strings.Builder
	copied := 0
	seen := map[string]bool{}
	for _, option := range section.Options {
		key := canonicalKey(option.Key)
		i := slices.IndexFunc(e.options, func(wanted dnf.Option) bool { return wanted.Key == key })
		isRight := i >= 0 && normalise(key, option.Value) == e.options[i].Value
		seen[key] = true
		if isRight || (i < 0 && !e.whole) {
			continue
		}
		out.WriteString(text[copied:option.Start])
		copied = option.End
		if i >= 0 {
			out.WriteString(option.Key + "=" + e.options[i].Value + end)
		}
	}
	head := out.String() + text[copied:section.End]
	for _, option := range e.options {
		if !seen[option.Key] && e.implied[option.Key] != option.Value {
			head = terminated(head, end) + option.Key + "=" + option.Value + end
		}
	}
	return head + text[section.End:]
}

// impliedValues gives what dnf takes for the settings that a definition always has. main is the section of dnf.conf.
func impliedValues(id string, main dnf.Section) map[string]string {
	return map[string]string{
		"name":     id,
		"enabled":  normalise("enabled", cmp.Or(main.Get("enabled"), "1")),
		"gpgcheck": normalise("gpgcheck", cmp.Or(main.Get("pkg_gpgcheck"), main.Get("gpgcheck"), "0")),
	}
}

// withoutSection takes a section out, with the blank line before it.
func withoutSection(text, id string) string {
	section, exists := findSection(text, id)
	if !exists {
		return text
	}
	end := lineEnd(text)
	before := text[:section.Start]
	if strings.HasSuffix(before, end+end) {
		before = strings.TrimSuffix(before, end)
	}
	return withoutSection(before+text[section.End:], id)
}
