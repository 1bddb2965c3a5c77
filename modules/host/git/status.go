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
)

// state is a checkout as it is.
type state struct {
	commit string
	// branch is empty if HEAD is detached.
	branch string
	origin string
	// edited lists the tracked files that someone has changed. A checkout neither moves nor discards a submodule.
	edited   []string
	unedited uneditedFiles
}

// isNew reports whether nothing has been checked out yet.
func (s *state) isNew() bool { return s.commit == "" }

// uneditedFiles holds, by path, the files that git lists as modified though their content is the commit's.
// That happens to one that was committed before its attributes were set, and to one with another mode.
type uneditedFiles map[string]trackedFile

type trackedFile struct {
	path string
	blob string
	size int64
	mode fs.FileMode
	// otherMode is set if it is executable and the commit's is not, or the reverse.
	otherMode bool
}

func (files uneditedFiles) withOtherMode() []string {
	var paths []string
	for path, file := range files {
		if file.otherMode {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// readState reads `git status`, in version 2 of its format for programs.
func (c *checkout) readState(ctx context.Context) (state, error) {
	entries, err := c.list(ctx,
		"status", "--porcelain=v2", "--branch", "--untracked-files=no", "--ignore-submodules=all", "--no-renames", "-z")
	if err != nil {
		return state{}, err
	}
	var s state
	var toCompare []trackedFile
	for _, entry := range entries {
		switch entry[0] {
		case '#':
			s.readHeader(entry)
		case 'u':
			s.edited = append(s.edited, unmergedPath(entry))
		default:
			file, mayBeUnedited := c.readChange(entry)
			if mayBeUnedited {
				toCompare = append(toCompare, file)
			} else {
				s.edited = append(s.edited, file.path)
			}
		}
	}
	if err := c.compareContent(ctx, &s, toCompare); err != nil {
		return state{}, err
	}
	slices.Sort(s.edited)
	origin, err := c.lookUp(ctx, "config", "--local", "--get", "remote.origin.url")
	if err != nil {
		return state{}, err
	}
	s.origin = origin
	return s, nil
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

// unmergedPath reads the entry of a file with conflicts, whose path is the last of its fields.
func unmergedPath(entry string) string {
	const fields = 11
	return strings.SplitN(entry, " ", fields)[fields-1]
}

// readChange reads "1 STATUS SUBMODULE HEAD-MODE INDEX-MODE DISK-MODE HEAD-BLOB INDEX-BLOB PATH".
// Only a regular file with nothing staged may be unedited.
func (c *checkout) readChange(entry string) (file trackedFile, mayBeUnedited bool) {
	fields := strings.SplitN(entry, " ", 9)
	file = trackedFile{path: fields[8], blob: fields[7], otherMode: fields[4] != fields[5]}
	differsOnlyOnDisk := fields[1] == ".M"
	info, err := os.Lstat(c.path + "/" + file.path)
	if err != nil || !differsOnlyOnDisk || !info.Mode().IsRegular() {
		return file, false
	}
	file.size = info.Size()
	file.mode = info.Mode().Perm()
	return file, true
}

// compareContent sorts files into the edited and the unedited ones.
// An unedited one is byte for byte its blob, or what checking that out gives.
func (c *checkout) compareContent(ctx context.Context, s *state, files []trackedFile) error {
	if files == nil {
		return nil
	}
	var paths strings.Builder
	for _, file := range files {
		paths.WriteString(quotePath(file.path) + "\n")
	}
	// git stops at a file that it cannot read. That is no failure here: the rest count as edited.
	out, err := c.runWithInput(ctx, paths.String(), "hash-object", "--no-filters", "--stdin-paths")
	if ctx.Err() != nil {
		return err
	}
	hashes := strings.Fields(out)
	s.unedited = uneditedFiles{}
	for i, file := range files {
		wasRead := i < len(hashes)
		if wasRead && (hashes[i] == file.blob || c.checksOutAs(ctx, file, hashes[i])) {
			s.unedited[file.path] = file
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
	command.Dir = c.path
	command.Limit = int(file.size) + 1
	result, err := c.system.Try(ctx, command)
	if err != nil || result.ExitCode != 0 {
		return false
	}
	sum := sha256.New()
	if len(hash) == sha1Digits {
		sum = sha1.New()
	}
	sum.Write(fmt.Appendf(nil, "blob %d\x00", len(result.Stdout)))
	sum.Write(result.Stdout)
	return hex.EncodeToString(sum.Sum(nil)) == hash
}

// listAllChanges lists the paths of all that is not as committed, untracked and ignored files and submodules included.
func (c *checkout) listAllChanges(ctx context.Context) ([]string, error) {
	entries, err := c.list(ctx,
		"status", "--porcelain", "-z", "--no-renames", "--ignored", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		paths = append(paths, entry[len("XY "):])
	}
	return paths, nil
}
