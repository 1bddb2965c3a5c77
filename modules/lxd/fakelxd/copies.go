package fakelxd

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// Application is an image in an OCI registry, as Incus makes it out.
type Application struct {
	Fingerprint string
	// Keys are those that an instance gets from it, unless it has them.
	Keys map[string]string
}

// SetApplication says what a pull of an alias from any OCI registry brings.
func (s *Server) SetApplication(alias string, application Application) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applications[alias] = application
}

func (s *Server) addCopyRoutes() {
	snapshots := collection{s, snapshotsOf("{parent}"), "InstanceSnapshot"}
	s.route("POST /1.0/"+snapshots.pattern+"/{name}", snapshots.existing(s.sendAlone))
	volumes := collection{s, volumesOf("{parent}"), "Storage volume"}
	s.route("POST /1.0/"+volumes.pattern+"/{name}", volumes.existing(s.sendAlone))

	for _, owners := range []collection{{s, instances, "Instance"}, volumes} {
		backups := "/1.0/" + owners.pattern + "/{name}/backups"
		s.route("POST "+backups, owners.existing(s.createBackup))
		s.route("GET "+backups, owners.existing(s.listBackups))
		s.route("GET "+backups+"/{backup}", owners.existing(s.existingBackup(func(objectID) (response, error) { return response{}, nil })))
		s.route("GET "+backups+"/{backup}/export", owners.existing(s.existingBackup(s.exportBackup)))
		s.route("DELETE "+backups+"/{backup}", owners.existing(s.existingBackup(s.deleteBackup)))
	}
}

// sendAlone begins to send a snapshot or a volume.
func (s *Server) sendAlone(_ *request, id objectID) (response, error) { return s.send(id, false) }

// copyVolume makes or refreshes a volume that has a source. A fake's volumes hold no files.
func (s *Server) copyVolume(r *request, id objectID, o *object) (answer response, copies bool, err error) {
	var post api.StorageVolumesPost
	if err := r.decode(&post); err != nil || post.Source.Type == "" {
		return response{}, false, err
	}
	from := post.Source
	switch {
	case from.Refresh:
		answer, err = s.receive(id, nil)
	case s.objects[id] != nil:
		err = refusal("Volume by that name already exists")
	case from.Type == api.SourceTypeMigration:
		s.add(id, o)
		answer, err = s.receive(id, func() { delete(s.objects, id) })
	case s.objects[s.id(cmp.Or(from.Project, r.project()), volumesOf(from.Pool), from.Name)] == nil:
		err = notFound("Storage volume not found")
	default:
		s.add(id, o)
		answer, err = s.task(nil)
	}
	return answer, true, err
}

// moveToPool gives an instance a root disk of its own, as a server does.
func (s *Server) moveToPool(id objectID, pool string) (response, error) {
	o := s.objects[id]
	_, all := s.expand(id)
	for name, device := range all {
		if device["path"] == "/" {
			o.Devices = overlay(o.Devices, devices{name: overlay(device, map[string]string{"pool": pool})})
		}
	}
	return s.task(nil)
}

func (s *Server) restore(id objectID, name string) (response, error) {
	snapshot := s.snapshots(id)[name]
	if snapshot == nil {
		return s.task(notFound("Snapshot not found"))
	}
	o := s.objects[id]
	o.settings = snapshot.settings
	o.Config = maps.Clone(snapshot.Config)
	o.files = snapshot.files.clone()
	return s.task(nil)
}

// findOriginal gives an instance, an INSTANCE/SNAPSHOT, or nil.
func (s *Server) findOriginal(projectName, name string) *object {
	instanceName, snapshot, ofSnapshot := strings.Cut(name, "/")
	if ofSnapshot {
		return s.objects[objectID{projectName, snapshotsOf(instanceName), snapshot}]
	}
	return s.objects[objectID{projectName, instances, name}]
}

// makeImage publishes an instance or a snapshot, or pulls an application.
func (s *Server) makeImage(r *request) (*storedImage, error) {
	var post api.ImagesPost
	if err := r.decode(&post); err != nil {
		return nil, err
	}
	if post.Source.Name == "" {
		return s.pullApplication(post.Source.Protocol, post.Source.Alias) //nolint:staticcheck // Incus still has the field
	}
	original := s.findOriginal(r.project(), post.Source.Name)
	switch {
	case original == nil:
		return nil, notFound("Instance not found")
	case original.Status == running:
		return nil, refusal("Cannot export a running instance as an image")
	}
	stored := &storedImage{files: original.files.clone()}
	stored.Type = "container"
	stored.Architecture = original.Architecture
	stored.Properties = post.Properties
	stored.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(append(modules.JSON(stored.files), modules.JSON(post.Properties)...)))
	return stored, nil
}

func (s *Server) pullApplication(protocol, alias string) (*storedImage, error) {
	application, known := s.applications[alias]
	if protocol != "oci" || !known {
		return nil, refusal("The fake pulls no images")
	}
	stored := &storedImage{files: emptyFileSystem(), keys: application.Keys}
	stored.Fingerprint = application.Fingerprint
	stored.Type = "container"
	stored.Architecture = architecture()
	stored.Properties = map[string]string{"type": "oci", "id": alias}
	return stored, nil
}

func backupsOf(owner objectID, name string) objectID {
	return objectID{owner.project, owner.collection + "/" + owner.name + "/backups", name}
}

// createBackup keeps the files as JSON, which is not LXD's format.
func (s *Server) createBackup(r *request, owner objectID) (response, error) {
	var post api.InstanceBackupsPost
	if err := r.decode(&post); err != nil {
		return response{}, err
	}
	id := backupsOf(owner, post.Name)
	if s.backups[id] != nil {
		return s.task(refusal("Backup already exists"))
	}
	s.backups[id] = modules.JSON(s.objects[owner].files)
	return s.task(nil)
}

func (s *Server) listBackups(_ *request, owner objectID) (response, error) {
	var addresses []string
	for _, id := range sortedIDs(s.backups) {
		if id.sameCollection(backupsOf(owner, "")) {
			addresses = append(addresses, id.url())
		}
	}
	return response{body: addresses}, nil
}

func (s *Server) existingBackup(handle func(objectID) (response, error)) func(*request, objectID) (response, error) {
	return func(r *request, owner objectID) (response, error) {
		id := backupsOf(owner, r.PathValue("backup"))
		if s.backups[id] == nil {
			return response{}, notFound("Backup not found")
		}
		return handle(id)
	}
}

func (s *Server) exportBackup(id objectID) (response, error) {
	return response{file: s.backups[id]}, nil
}

func (s *Server) deleteBackup(id objectID) (response, error) {
	delete(s.backups, id)
	return s.task(nil)
}
