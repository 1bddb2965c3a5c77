package settings

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// dialect is a format with a key on each line, under headers: INI, or `Key value`. All its values are text.
type dialect struct {
	// comments are the characters that start one. inline is set if one may also follow a value.
	comments string
	inline   bool
	// separator is what a new key gets, if the file has no other to go by.
	separator string
	// blocks are the keywords that start a section, as Match does for sshd. It is nil for INI.
	blocks []string
	// sectionsAreObjects is set if two sections of one name are two things, as two routes are, and not parts of one.
	sectionsAreObjects bool
	// isPostgreSQL is set for that server's files, whose keys have no case, and most of whose values need quotes.
	isPostgreSQL bool
}

func iniDialect(path string) dialect {
	d := dialect{comments: "#;", inline: true, separator: " = ", isPostgreSQL: isOfPostgreSQL(path)}
	if hasNoInlineComments(path) {
		d = dialect{comments: "#;", separator: "="}
	}
	isOfNetworkd := slices.Contains([]string{".network", ".netdev"}, filepath.Ext(path))
	d.sectionsAreObjects = isOfNetworkd || strings.Contains(path, "/wireguard/")
	return d
}

// hasNoInlineComments reports whether a path is that of an INI file whose reader takes # and ; for part of a value.
func hasNoInlineComments(path string) bool {
	extension := filepath.Ext(path)
	own := []string{".service", ".socket", ".timer", ".mount", ".network", ".netdev", ".link", ".slice", ".desktop", ".repo"}
	return slices.Contains(own, extension) || (extension == ".conf" && strings.Contains(path, "/systemd/"))
}

func spacedDialect(path string) dialect {
	d := dialect{comments: "#", inline: true, separator: " ", blocks: []string{"match"}}
	if strings.Contains(path, "ssh_config") || strings.Contains(path, ".ssh/") {
		d.blocks = append(d.blocks, "host")
	}
	return d
}

func (d dialect) isINI() bool { return d.blocks == nil }

// fold gives the form in which keys are compared. The programs that read `Key value` ignore case.
func (d dialect) fold(key string) string {
	if d.isINI() && !d.isPostgreSQL {
		return key
	}
	return strings.ToLower(strings.Join(strings.Fields(key), " "))
}

// header gives the name of the section that a line starts, if it starts one. The line has no blanks around it.
func (d dialect) header(line string) (name string, ok bool) {
	if !d.isINI() {
		line = d.withoutComment(line)
		keyword, _, hasMore := strings.Cut(d.fold(line), " ")
		return line, hasMore && slices.Contains(d.blocks, keyword)
	}
	end := strings.LastIndexByte(d.withoutComment(line), ']')
	if line[0] != '[' || end < 0 {
		return "", false
	}
	return strings.TrimSpace(line[1:end]), true
}

// split finds the end of a line's key and the start of its value. Both are the end of a key that has no value.
func (d dialect) split(line string) (keyEnd, valueStart int) {
	bare := d.withoutComment(line)
	separator := strings.IndexAny(bare, blanks+"=")
	if d.isINI() {
		separator = strings.IndexByte(bare, '=')
	}
	if separator < 0 && d.isINI() {
		separator = strings.Index(bare, ": ")
	}
	if separator < 0 {
		return len(bare), len(bare)
	}
	s := source(line)
	valueStart = s.skip(separator, blanks)
	if s.hasAt(valueStart, "=") || (d.isINI() && s.hasAt(valueStart, ":")) {
		valueStart = s.skip(valueStart+1, blanks)
	}
	return s.skipBlanksBack(separator), valueStart
}

// withoutComment cuts text at a comment: a marker that follows a blank, outside quotes.
func (d dialect) withoutComment(characters string) string {
	for i := 0; i < len(characters) && d.inline; i++ {
		followsBlank := i > 0 && strings.IndexByte(blanks, characters[i-1]) >= 0
		c := characters[i]
		switch {
		case c == '"' || c == '\'':
			// A quote that is never closed is an apostrophe.
			i += strings.IndexByte(characters[i+1:], c) + 1
		case followsBlank && strings.IndexByte(d.comments, c) >= 0:
			return strings.TrimRight(characters[:i], blanks)
		}
	}
	return characters
}

func (d dialect) normalise(wanted Value) (Value, error) { return d.normaliseTable(wanted, true) }

func (d dialect) normaliseTable(wanted Value, isTop bool) (Value, error) {
	result := Value{kind: mapping}
	seen := map[string]bool{}
	for _, m := range wanted.members {
		if seen[d.fold(m.key)] {
			return Value{}, fmt.Errorf("%s is given twice, in two spellings", m.key)
		}
		seen[d.fold(m.key)] = true
		var err error
		switch {
		case m.value.kind == null:
		case m.value.kind == mapping && isTop:
			err = d.checkSection(m.key)
			if err == nil {
				m.value, err = d.normaliseTable(m.value, false)
			}
		default:
			m.value, err = d.normaliseKey(m)
		}
		if err != nil {
			return Value{}, err
		}
		result.members = append(result.members, m)
	}
	return result, nil
}

func (d dialect) spellHeader(name string) string {
	if d.isINI() {
		return "[" + name + "]"
	}
	return name
}

func (d dialect) checkSection(name string) error {
	read, isHeader := d.header(d.spellHeader(name))
	switch {
	case !isHeader && !d.isINI():
		return fmt.Errorf("%s cannot hold keys; in this format only a block such as \"Match User app\" can", name)
	case read != name || strings.ContainsAny(name, lineBreaks):
		return fmt.Errorf("%q cannot name a section", name)
	}
	return nil
}

// lineBreaks are the characters that no key and no value may hold.
const lineBreaks = "\r\n\x00"

// normaliseKey gives the value of a key as a list of texts, one for each line. An empty list removes the key.
func (d dialect) normaliseKey(m member) (Value, error) {
	line := m.key + d.separator + "value"
	keyEnd, _ := d.split(line)
	_, isHeader := d.header(strings.TrimSpace(line))
	isKey := keyEnd == len(m.key) && strings.IndexAny(line, d.comments+blanks+"[=") != 0 && !strings.ContainsAny(m.key, lineBreaks)
	if !isKey || isHeader {
		return Value{}, fmt.Errorf("%q cannot be a key in this format", m.key)
	}
	items := m.value.items
	if m.value.kind != list {
		items = []Value{m.value}
	}
	var result Value
	for _, item := range items {
		switch {
		case !item.isScalar():
			return Value{}, fmt.Errorf("%s is nested too deeply: this format has sections, keys, and lists for a key that is repeated", m.key)
		case strings.ContainsAny(item.text, lineBreaks) || strings.HasSuffix(item.text, `\`):
			return Value{}, fmt.Errorf("the value of %s holds a line break or ends in a backslash, which would make more than one line of it", m.key)
		}
		spelled := strings.Trim(item.text, blanks)
		if d.isPostgreSQL {
			spelled = spellForPostgreSQL(item.text)
		}
		result.kind = list
		result.items = append(result.items, textValue(spelled))
	}
	return result, nil
}
