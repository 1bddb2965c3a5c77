package fakelxd

import (
	"github.com/canonical/lxd/shared/api"
	"github.com/gorilla/websocket"
)

// migration is what one fake sends to another when an instance moves. It is not LXD's format, which the client only
// passes on.
type migration struct {
	Files     fileSystem
	Snapshots map[string]migratedSnapshot
}

type migratedSnapshot struct {
	Settings settings
	Files    fileSystem
}

// migrate begins one side of a migration.
func (s *Server) migrate(id objectID, work socketWork, undo func()) (response, error) {
	names := []string{api.SecretNameControl, api.SecretNameFilesystem}
	op := s.withSockets(id.name, names, work, undo)
	for _, name := range names {
		op.Metadata[name] = name
	}
	return response{operation: op}, nil
}

func (s *Server) send(id objectID, withSnapshots bool) (response, error) {
	sent := migration{Files: s.objects[id].files.clone(), Snapshots: map[string]migratedSnapshot{}}
	for name, snapshot := range s.snapshots(id) {
		if withSnapshots {
			sent.Snapshots[name] = migratedSnapshot{snapshot.settings, snapshot.files}
		}
	}
	send := func(_ *operation, sockets map[string]*websocket.Conn) error {
		if err := sockets[api.SecretNameFilesystem].WriteJSON(sent); err != nil {
			return err
		}
		var received bool
		return sockets[api.SecretNameControl].ReadJSON(&received)
	}
	return s.migrate(id, send, nil)
}

// receive fills an instance or a volume. If that fails it calls undo, unless that is nil.
func (s *Server) receive(id objectID, undo func()) (response, error) {
	o := s.objects[id]
	receive := func(_ *operation, sockets map[string]*websocket.Conn) error {
		var sent migration
		if err := sockets[api.SecretNameFilesystem].ReadJSON(&sent); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		o.files = sent.Files
		for name, snapshot := range sent.Snapshots {
			s.addSnapshots(id, map[string]*object{name: {settings: snapshot.Settings, files: snapshot.Files}})
		}
		return sockets[api.SecretNameControl].WriteJSON(true)
	}
	return s.migrate(id, receive, undo)
}
