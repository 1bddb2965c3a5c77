package fakelxd

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"syscall"
)

// builtInPrograms do a little of what busybox's do, on the files in memory.
func builtInPrograms() map[string]Program {
	return map[string]Program{
		"cat":   cat,
		"chmod": chmod,
		"id":    printUID,
		"ln":    symlink,
		"sh":    func(*Process) int { return 0 }, // it takes any script for one that does nothing
		"sleep": sleep,
		"tee":   tee,
		"test":  testExists,
	}
}

// lastPath is the last argument, as an absolute path.
func (p *Process) lastPath() string {
	name := p.Command[len(p.Command)-1]
	if path.IsAbs(name) {
		return name
	}
	return path.Join(cmp.Or(p.Cwd, p.Environment["HOME"], "/root"), name)
}

// exit prints an error, if there is one, and gives the exit code for it.
func (p *Process) exit(err error) int {
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintf(p.Stderr, "%s: %s: %v\n", p.Command[0], p.lastPath(), err) // the client may have hung up
	return 1
}

// withFile calls use on the file that the last argument names.
func (p *Process) withFile(use func(*file)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, found, err := p.files.find(p.lastPath(), true)
	if err == nil {
		use(found)
	}
	return err
}

// cat is `cat FILE`.
func cat(p *Process) int {
	var data []byte
	if err := p.withFile(func(f *file) { data = slices.Clone(f.Data) }); err != nil {
		return p.exit(err)
	}
	_, err := p.Stdout.Write(data)
	return p.exit(err)
}

// chmod is `chmod OCTAL FILE`.
func chmod(p *Process) int {
	mode, err := strconv.ParseUint(p.Command[1], 8, 32)
	if err != nil {
		return p.exit(err)
	}
	return p.exit(p.withFile(func(f *file) { f.chmod(uint32(mode)) }))
}

// printUID is `id -u`.
func printUID(p *Process) int {
	_, err := fmt.Fprintln(p.Stdout, p.User)
	return p.exit(err)
}

// symlink is `ln -s TARGET FILE`.
func symlink(p *Process) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	link := &file{Mode: fs.ModeSymlink | 0o777, UID: p.User, GID: p.Group, Target: p.Command[2]}
	return p.exit(p.files.create(p.lastPath(), link))
}

// sleep is `sleep` for longer than any test.
func sleep(p *Process) int {
	<-p.Signalled
	return 128 + int(syscall.SIGKILL)
}

// tee is `tee FILE`.
func tee(p *Process) int {
	data, err := io.ReadAll(io.TeeReader(p.Stdin, p.Stdout))
	if err != nil {
		return p.exit(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	opened, err := p.files.openOrCreate(p.lastPath(), p.User, p.Group)
	if err == nil {
		opened.Data = data
	}
	return p.exit(err)
}

// testExists is `test -e FILE`.
func testExists(p *Process) int {
	if err := p.withFile(func(*file) {}); err != nil {
		return 1
	}
	return 0
}
