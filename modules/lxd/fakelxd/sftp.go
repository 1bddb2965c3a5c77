package fakelxd

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/pkg/sftp"
)

func (s *Server) serveSFTP(w http.ResponseWriter, raw *http.Request) {
	session, err := s.openSession(&request{Request: raw})
	if err != nil {
		writeError(w, err)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		writeError(w, err)
		return
	}
	// The session ends when the client hangs up, which shows here as an error.
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: sftp\r\nConnection: Upgrade\r\n\r\n")
	_ = sftp.NewRequestServer(conn, sftp.Handlers{FileGet: session, FilePut: session, FileCmd: session, FileList: session}).Serve()
}

func (s *Server) openSession(r *request) (*sftpSession, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.trusts(r) {
		return nil, forbidden()
	}
	o := s.objects[s.id(r.project(), instances, r.PathValue("name"))]
	if o == nil {
		return nil, notFound("Instance not found")
	}
	return &sftpSession{mu: &s.mu, files: o.files}, nil
}

// sftpSession has the handlers that package sftp asks for.
type sftpSession struct {
	mu    *sync.Mutex
	files fileSystem
}

func (s *sftpSession) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found, err := s.files.find(r.Filepath, true)
	if err != nil {
		return nil, err
	}
	return bytes.NewReader(slices.Clone(found.Data)), nil
}

func (s *sftpSession) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, existing, _ := s.files.find(r.Filepath, false) // an error comes again below
	if existing != nil && r.Pflags().Excl {
		return nil, syscall.EEXIST
	}
	opened, err := s.files.openOrCreate(r.Filepath, 0, 0)
	if err != nil {
		return nil, err
	}
	if r.Pflags().Trunc {
		opened.Data = nil
	}
	return fileWriter{s.mu, opened}, nil
}

type fileWriter struct {
	mu   *sync.Mutex
	file *file
}

func (w fileWriter) WriteAt(data []byte, offset int64) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	growth := max(int(offset)+len(data)-len(w.file.Data), 0)
	w.file.Data = append(w.file.Data, make([]byte, growth)...)
	return copy(w.file.Data[offset:], data), nil
}

func (s *sftpSession) Filecmd(r *sftp.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.Method {
	case "Mkdir":
		return s.files.create(r.Filepath, &file{Mode: fs.ModeDir | 0o755})
	case "Symlink": // the request has the link in Target, and its target in Filepath
		return s.files.create(r.Target, &file{Mode: fs.ModeSymlink | 0o777, Target: r.Filepath})
	case "Remove", "Rmdir":
		return s.files.remove(r.Filepath)
	case "Rename":
		return s.files.rename(r.Filepath, r.Target)
	case "Setstat":
		return s.setAttributes(r)
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (s *sftpSession) setAttributes(r *sftp.Request) error {
	_, found, err := s.files.find(r.Filepath, true)
	if err != nil {
		return err
	}
	if r.AttrFlags().UidGid {
		found.chown(r.Attributes().UID, r.Attributes().GID)
	}
	if r.AttrFlags().Permissions {
		found.chmod(r.Attributes().Mode & 0o777) // LXD 5.0.2 drops the set-id and sticky bits
	}
	return nil
}

func (s *sftpSession) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, found, err := s.files.find(r.Filepath, r.Method != "Lstat")
	if err != nil {
		return nil, err
	}
	if r.Method != "List" {
		return listing{fileInfo{name, *found}}, nil
	}
	var entries listing
	for _, child := range s.files.children(name) {
		entries = append(entries, fileInfo{child, *s.files[child]})
	}
	return entries, nil
}

func (s *sftpSession) Lstat(r *sftp.Request) (sftp.ListerAt, error) { return s.Filelist(r) }

func (s *sftpSession) Readlink(name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found, err := s.files.find(name, false)
	if err != nil {
		return "", err
	}
	return found.Target, nil
}

type listing []fs.FileInfo

func (l listing) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(into, l[offset:]), nil
}

// fileInfo is an fs.FileInfo that also has an owner.
type fileInfo struct {
	path string
	file file
}

func (i fileInfo) Name() string       { return path.Base(i.path) }
func (i fileInfo) Size() int64        { return int64(len(i.file.Data)) }
func (i fileInfo) Mode() fs.FileMode  { return i.file.Mode }
func (i fileInfo) ModTime() time.Time { return time.Unix(0, 0) }
func (i fileInfo) IsDir() bool        { return i.file.Mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }
func (i fileInfo) Uid() uint32        { return i.file.UID } //nolint:revive,staticcheck // package sftp spells it so
func (i fileInfo) Gid() uint32        { return i.file.GID }
