package fakelxd

import (
	"io"
	"path"
	"sync"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/ws"
	"github.com/gorilla/websocket"
)

// Program stands in for a program of an instance, and gives its exit code.
type Program func(*Process) int

// Process is one run of a Program.
type Process struct {
	api.InstanceExecPost
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signalled is closed when the client sends any signal, or hangs up.
	Signalled <-chan struct{}

	mu    *sync.Mutex
	files fileSystem
}

// SetProgram gives every instance a program. Any other name than those set and the built-in ones exits with 127.
func (s *Server) SetProgram(name string, program Program) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.programs[name] = program
}

func (s *Server) exec(r *request, id objectID) (response, error) {
	process := &Process{mu: &s.mu, files: s.objects[id].files}
	if err := r.decode(&process.InstanceExecPost); err != nil {
		return response{}, err
	}
	if s.objects[id].Status != running {
		return response{}, badRequest("Instance is not running")
	}
	program := s.programs[path.Base(process.Command[0])]
	if program == nil {
		program = func(*Process) int { return 127 }
	}
	run := func(op *operation, sockets map[string]*websocket.Conn) error {
		code := process.run(program, sockets)
		s.mu.Lock()
		defer s.mu.Unlock()
		op.Metadata["return"] = code
		return nil
	}
	names := []string{api.SecretNameControl, "0", "1", "2"}
	op := s.withSockets(id.name, names, run, nil)
	secrets := map[string]string{}
	for _, name := range names {
		secrets[name] = name
	}
	op.Metadata["fds"] = secrets
	return response{operation: op}, nil
}

func (p *Process) run(program Program, sockets map[string]*websocket.Conn) (exitCode int) {
	signalled := make(chan struct{})
	go func() {
		defer close(signalled)
		_, _, _ = sockets[api.SecretNameControl].ReadMessage() // a message and a hang-up count alike
	}()
	stdout := ws.NewWrapper(sockets["1"])
	defer stdout.Close()
	stderr := ws.NewWrapper(sockets["2"])
	defer stderr.Close()
	p.Stdin = ws.NewWrapper(sockets["0"])
	p.Stdout = stdout
	p.Stderr = stderr
	p.Signalled = signalled
	return program(p)
}
