package source

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/trueup-dev/trueup/modules/lib/cache"
)

// Store keeps the parsed resources of large files on disk, each by the checksum of its own text, so that a run parses
// only what has been edited since the last. No variable, fact, secret or other file goes into what it keeps.
//
// It never decides what a file means. The parser reads the file with a placeholder for the known entries, and unless it
// finds each placeholder where an entry belongs, the file is parsed whole.
type Store struct {
	Dir string
}

// leastStored is the size from which reading a file's entries back is worth a file in the cache.
const leastStored = 32 << 10

// stored is one file's part of a Store.
type stored struct {
	path string
	// entries are the spans of the file, in order.
	entries []storedEntry
	// unused counts the records on disk that no entry has any more.
	unused int
}

type checksum = [sha256.Size]byte

type storedEntry struct {
	span
	sum checksum
	// record holds its nodes, if they are known.
	record string
}

// open matches the spans of a file with the records that are kept for it. It is nil for a file that is not stored.
func (s *Store) open(f *File) *stored {
	if s == nil || len(f.text) < leastStored || !isForAll(f.Path()) {
		return nil
	}
	st := &stored{path: filepath.Join(s.Dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(f.Path()))))}
	records := splitRecords(cache.GetSealed(st.path))
	st.unused = len(records)
	st.entries = make([]storedEntry, 0, len(records))
	for span := range resourceSpans(f.text) {
		entry := storedEntry{span: span, sum: sha256.Sum256(span.text)}
		entry.record = records[entry.sum]
		if entry.record != "" {
			st.unused--
		}
		st.entries = append(st.entries, entry)
	}
	return st
}

// isForAll reports whether a file is a regular one that everyone may read. A closed one, or a pipe, may hold secrets.
func isForAll(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0
}

// placeholder is the id that stands for a run of known entries.
const placeholder = "trueup-stored-entries"

// withPlaceholders gives a text in which each run of known entries is one entry, and as many lines. The runs are by their first lines.
func (st *stored) withPlaceholders(text []byte) (short []byte, runs map[int][]storedEntry) {
	runs = map[int][]storedEntry{}
	copied := 0
	for rest := st.entries; len(rest) > 0; {
		run := rest[:lengthOfRun(rest)]
		rest = rest[max(len(run), 1):]
		if len(run) == 0 {
			continue
		}
		first, last := run[0], run[len(run)-1]
		end := last.offset + len(last.text)
		short = append(short, text[copied:first.offset]...)
		short = fmt.Appendf(short, "%*s%s: []", first.indent, "", placeholder)
		short = append(short, strings.Repeat("\n", bytes.Count(text[first.offset:end], []byte("\n")))...)
		runs[first.line] = run
		copied = end
	}
	return append(short, text[copied:]...), runs
}

// lengthOfRun counts the known entries that follow the first without a gap.
func lengthOfRun(entries []storedEntry) int {
	for i, entry := range entries {
		adjoins := i == 0 || entries[i-1].isFollowedBy(entry.span)
		if entry.record == "" || !adjoins {
			return i
		}
	}
	return len(entries)
}

func (s span) isFollowedBy(next span) bool {
	return s.offset+len(s.text) == next.offset && s.indent == next.indent
}

// parse gives a file its documents without parsing the known entries. It reports false if the file must be parsed whole.
func (st *stored) parse(f *File) bool {
	short, runs := st.withPlaceholders(f.text)
	if len(runs) == 0 || f.parseText(short) != nil {
		return false
	}
	for _, mapping := range f.resourceMappings() {
		content := make([]*yaml.Node, 0, 2*len(st.entries))
		for entry := range slices.Chunk(mapping.Content, 2) {
			run := runs[entry[0].Line]
			if entry[0].Value != placeholder || run == nil {
				content = append(content, entry...)
				continue
			}
			for _, known := range run {
				content = appendEntry(content, known.record, known.line)
			}
			delete(runs, entry[0].Line)
		}
		mapping.Content = content
	}
	return len(runs) == 0
}

// update writes the file's records anew, if they differ. A cache that cannot be written costs only time.
func (st *stored) update(f *File) {
	isOutdated := st.unused != 0
	rest := st.entries
	for _, mapping := range f.resourceMappings() {
		for i := 0; i+2 < len(mapping.Content); i += 2 {
			id, resource, nextID := mapping.Content[i], mapping.Content[i+1], mapping.Content[i+2]
			for len(rest) > 0 && rest[0].line < id.Line {
				rest = rest[1:]
			}
			if len(rest) < 2 || rest[0].record != "" {
				continue
			}
			// The parser has shown that the span is this entry, and no more or less.
			isWhole := rest[0].startsWith(id) && rest[1].startsWith(nextID) && rest[0].isFollowedBy(rest[1].span)
			if isWhole && standsAlone(id) && standsAlone(resource) && !mayHoldSecret(rest[0].text) {
				rest[0].record = recordOf(id, resource)
				isOutdated = true
			}
		}
	}
	if isOutdated {
		_ = cache.PutSealed(st.path, joinRecords(st.entries))
	}
}

func (s span) startsWith(id *yaml.Node) bool { return id.Line == s.line && id.Column == s.indent+1 }

// mayHoldSecret reports whether an entry speaks of one, which may then be written out in it.
func mayHoldSecret(text []byte) bool {
	lower := bytes.ToLower(text)
	speaksOf := func(word string) bool { return bytes.Contains(lower, []byte(word)) }
	return slices.ContainsFunc([]string{"sensitive", "password", "secret", "token", "private key"}, speaksOf)
}
