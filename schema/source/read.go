package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// Stdin is the name that stands for standard input.
const Stdin = "-"

// Read reads a whole input that is within the limits. It may be a pipe.
func Read(path string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), maxPipeWait, errPipeOpen)
	defer cancel()
	data, err := regular.ReadOrDrain(ctx, path, MaxBytes)
	if err == nil {
		return data, nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if errors.Is(err, regular.ErrTooLarge) {
		err = errFileTooLarge
	}
	return nil, fmt.Errorf("cannot read %s: %w", path, err)
}

// Set is the files that have been parsed, each once however it is named.
type Set struct {
	// Stdin is read for the name "-". StdinName is what problems call it.
	Stdin     io.Reader
	StdinName string
	// OnRead, if set, is told the absolute path of each file that is read.
	OnRead func(path string)

	// Parsed, if set, is shared with other sets.
	Parsed Parsed
	// Store, if set, keeps the work of parsing for later runs.
	Store *Store

	byRealPath map[string]*File
}

// Parsed holds files by the name that they were opened by. Only Settle changes their nodes.
type Parsed map[string]*File

// Open parses a file.
func (s *Set) Open(name string) (*File, error) { return s.OpenWith(name, s.parse) }

func (s *Set) parse(name, dir string, data []byte) (*File, error) {
	if s.Parsed == nil {
		return s.Store.Parse(name, dir, data)
	}
	known := s.Parsed[name]
	if known == nil || !bytes.Equal(known.raw, data) {
		f, err := Parse(name, dir, data)
		if err != nil {
			return nil, err
		}
		f.raw = data
		known = f
		s.Parsed[name] = f
	}
	// A load gives the file its role, and drops its documents.
	return new(*known), nil
}

// OpenWith is Open with something in place of Parse.
func (s *Set) OpenWith(name string, parse func(name, dir string, data []byte) (*File, error)) (*File, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	realPath, err := filepath.EvalSymlinks(path)
	if err != nil {
		realPath = path // reading it gives the fault
	}
	if f, ok := s.byRealPath[realPath]; ok {
		return f, nil
	}
	shown, data, err := s.read(name, path)
	if err != nil {
		return nil, err
	}
	f, err := parse(shown, filepath.Dir(path), data)
	if err != nil {
		return nil, err
	}
	if s.byRealPath == nil {
		s.byRealPath = map[string]*File{}
	}
	s.byRealPath[realPath] = f
	return f, nil
}

// read gives the name by which a file is shown, and its bytes.
func (s *Set) read(name, path string) (string, []byte, error) {
	if name != Stdin {
		if s.OnRead != nil {
			s.OnRead(path)
		}
		data, err := Read(name)
		return name, data, err
	}
	data, err := io.ReadAll(io.LimitReader(s.Stdin, MaxBytes+1))
	if len(data) > MaxBytes {
		err = errFileTooLarge
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot read %s: %w", s.StdinName, err)
	}
	return s.StdinName, data, nil
}

// OpenTop parses the files, and the state files of the folders, that a command line names. It gives what it can beside an error.
func (s *Set) OpenTop(paths []string) ([]*File, error) {
	var files []*File
	var errs []error
	for _, path := range paths {
		names, err := topNames(path)
		errs = append(errs, err)
		for _, name := range names {
			f, err := s.Open(name)
			if err != nil {
				errs = append(errs, err)
				continue
			}
			f.Role = Top
			files = append(files, f)
		}
	}
	return files, errors.Join(errs...)
}

func topNames(path string) ([]string, error) {
	if path == Stdin || !IsDir(path) {
		return []string{path}, nil
	}
	names, err := InFolder(path)
	if err == nil && len(names) == 0 {
		return nil, fmt.Errorf("%s holds no *.yaml or *.yml file", path)
	}
	return names, err
}

// Files lists what has been parsed, in no order.
func (s *Set) Files() []*File {
	files := make([]*File, 0, len(s.byRealPath))
	for _, f := range s.byRealPath {
		files = append(files, f)
	}
	return files
}

// IsDir reports whether a path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsRegular reports whether a path leads to a regular file.
func IsRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsProgram reports whether a file, whose bytes are given, is one to run. Some file systems make every file executable, so that is not enough.
func IsProgram(path string, data []byte) bool {
	info, err := os.Stat(path)
	isExecutable := err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	return isExecutable && (bytes.HasPrefix(data, []byte("#!")) || bytes.HasPrefix(data, []byte("\x7fELF")))
}
