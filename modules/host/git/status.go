package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// state is a checkout as it is. All is empty for one that is still to be made.
type state struct {
	commit, branch, origin string
	// edited lists the tracked files that someone has changed. A checkout neither moves nor discards a submodule.
	edited     []string
	lookalikes lookalikes
}

// lookalikes are the files that git lists as modified, though their content is the commit's, by path.
// That happens to one that was committed before its attributes were set, and to one with another mode.
type lookalikes map[string]trackedFile

type trackedFile struct {
	path, blob string
	size       int64
	mode       fs.FileMode
	// otherMode is set if it is executable and the commit's is not, or the reverse.
	otherMode bool
}

func (l lookalikes) withOtherMode() []string {
	var paths []string
	for path, file := range l {
		if file.otherMode {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (c *checkout) read(ctx context.Context) (state, error) {
	var s state
	entries, err := c.list(ctx, "status", "--porcelain=v2", "--branch", "--untracked-files=no", "--ignore-submodules=all", "--no-renames", "-z")
	if err != nil {
		return s, err
	}
	var suspects []trackedFile
	for _, entry := range entries {
		switch entry[0] {
		case '#':
			s.readHeader(entry)
		case 'u': // unmerged
			s.edited = append(s.edited, strings.SplitN(entry, " ", 11)[10])
		default:
			file, isSuspect := c.readChange(entry)
			if isSuspect {
				suspects = append(suspects, file)
			} else {
				s.edited = append(s.edited, file.path)
			}
		}
	}
	if err := c.examine(ctx, &s, suspects); err != nil {
		return s, err
	}
	slices.Sort(s.edited)
	s.origin, err = c.ask(ctx, true, "config", "--local", "--get", "remote.origin.url")
	return s, err
}

func (s *state) readHeader(entry string) {
	name, value, _ := strings.Cut(strings.TrimPrefix(entry, "# "), " ")
	switch {
	case name == "branch.oid" && value != "(initial)":
		s.commit = value
	case name == "branch.head" && value != "(detached)":
		s.branch = value
	}
}

// readChange reads the entry of a changed file. It reports whether that is a regular file with nothing staged, and so may be a lookalike.
func (c *checkout) readChange(entry string) (trackedFile, bool) {
	fields := strings.SplitN(entry, " ", 9)
	status, modeInIndex, modeOnDisk := fields[1], fields[4], fields[5]
	file := trackedFile{path: fields[8], blob: fields[7], otherMode: modeInIndex != modeOnDisk}
	info, err := os.Lstat(c.path + "/" + file.path)
	if err != nil || status != ".M" || !info.Mode().IsRegular() {
		return file, false
	}
	file.size, file.mode = info.Size(), info.Mode().Perm()
	return file, true
}

// examine sorts the suspects into edits and lookalikes. One of those is byte for byte its blob, or what checking that out gives.
func (c *checkout) examine(ctx context.Context, s *state, suspects []trackedFile) error {
	if suspects == nil {
		return nil
	}
	var paths strings.Builder
	for _, file := range suspects {
		paths.WriteString(quotePath(file.path) + "\n")
	}
	out, err := c.feed(ctx, paths.String(), "hash-object", "--no-filters", "--stdin-paths")
	hashes := strings.Fields(out)
	if ctx.Err() != nil {
		return err
	}
	s.lookalikes = lookalikes{}
	for i, file := range suspects {
		wasRead := i < len(hashes) // git stops at a file that it cannot read, and the rest count as edits
		if wasRead && (hashes[i] == file.blob || c.checksOutAs(ctx, file, hashes[i])) {
			s.lookalikes[file.path] = file
		} else {
			s.edited = append(s.edited, file.path)
		}
	}
	return nil
}

// quotePath spells a path for a list that has one on each line.
func quotePath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

// checksOutAs reports whether a file's blob, converted as its attributes say, has a hash. If that cannot be told, it has not.
func (c *checkout) checksOutAs(ctx context.Context, file trackedFile, hash string) bool {
	const maxConverted = 64 << 20
	if file.size > maxConverted {
		return false
	}
	command := c.command("cat-file", "--filters", "--path="+file.path, file.blob)
	command.Dir, command.Limit = c.path, int(file.size)+1
	result, err := tool.Try(ctx, command)
	if err != nil || result.ExitCode != 0 {
		return false
	}
	sum := sha256.New()
	if len(hash) == 2*sha1.Size {
		sum = sha1.New()
	}
	sum.Write(fmt.Appendf(nil, "blob %d\x00", len(result.Stdout)))
	sum.Write(result.Stdout)
	return hex.EncodeToString(sum.Sum(nil)) == hash
}
