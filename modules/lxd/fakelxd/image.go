package fakelxd

import (
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"
)

// storedImage is an image with its files.
type storedImage struct {
	api.Image
	// tarball is what was uploaded, for an image that is not split.
	tarball []byte
	files   fileSystem
	// keys are those that an instance gets from an application.
	keys map[string]string
}

func (s *Server) addImageRoutes() {
	s.route("GET /1.0/images", s.listImages)
	s.route("POST /1.0/images", s.importImage)
	s.route("GET /1.0/images/{fingerprint}", s.existingImage(s.getImage))
	s.route("PUT /1.0/images/{fingerprint}", s.existingImage(s.updateImage))
	s.route("DELETE /1.0/images/{fingerprint}", s.existingImage(s.deleteImage))
	// The last part is "export". Spelled out, the pattern would conflict with that of an alias.
	s.route("GET /1.0/images/{fingerprint}/{export}", s.existingImage(s.exportImage))
	s.route("POST /1.0/images/aliases", s.createAlias)
	s.route("GET /1.0/images/aliases/{name}", s.existingAlias(s.getAlias))
	s.route("PUT /1.0/images/aliases/{name}", s.existingAlias(s.updateAlias))
	s.route("DELETE /1.0/images/aliases/{name}", s.existingAlias(s.deleteAlias))
}

func (s *Server) existingImage(handle func(*request, objectID) (response, error)) handler {
	return func(r *request) (response, error) {
		id := s.id(r.project(), images, r.PathValue("fingerprint"))
		if s.images[id] == nil {
			return response{}, notFound("Image not found")
		}
		return handle(r, id)
	}
}

// aliasesOf lists the aliases that point at an image.
func (s *Server) aliasesOf(imageID objectID) []objectID {
	return slices.DeleteFunc(sortedIDs(s.aliases), func(id objectID) bool {
		return id.project != imageID.project || s.aliases[id].Target != imageID.name
	})
}

func (s *Server) showImage(id objectID) api.Image {
	shown := s.images[id].Image
	for _, alias := range s.aliasesOf(id) {
		shown.Aliases = append(shown.Aliases, api.ImageAlias{Name: alias.name, Description: s.aliases[alias].Description})
	}
	return shown
}

func (s *Server) listImages(r *request) (response, error) {
	var all []api.Image
	for _, id := range sortedIDs(s.images) {
		if id.sameCollection(s.id(r.project(), images, "")) {
			all = append(all, s.showImage(id))
		}
	}
	return response{body: all}, nil
}

func (s *Server) importImage(r *request) (response, error) {
	read := readUpload
	if r.Header.Get("Content-Type") == "application/json" {
		read = s.makeImage
	}
	stored, err := read(r)
	if err != nil {
		return s.task(err)
	}
	id := s.id(r.project(), images, stored.Fingerprint)
	if s.images[id] != nil {
		return s.task(refusal("Image with same fingerprint already exists"))
	}
	s.images[id] = stored
	answer, err := s.task(nil)
	answer.operation.Metadata["fingerprint"] = stored.Fingerprint
	return answer, err
}

func (s *Server) getImage(_ *request, id objectID) (response, error) {
	return response{body: s.showImage(id), etag: etagOf(s.images[id].Writable())}, nil
}

func (s *Server) updateImage(r *request, id objectID) (response, error) {
	var put api.ImagePut
	if err := r.decodeIfMatch(etagOf(s.images[id].Writable()), &put); err != nil {
		return response{}, err
	}
	s.images[id].SetWritable(put)
	return response{}, nil
}

func (s *Server) deleteImage(_ *request, id objectID) (response, error) {
	for _, alias := range s.aliasesOf(id) {
		delete(s.aliases, alias)
	}
	delete(s.images, id)
	return s.task(nil)
}

func (s *Server) exportImage(_ *request, id objectID) (response, error) {
	if s.images[id].tarball == nil {
		return response{}, refusal("The fake exports no split image")
	}
	return response{file: s.images[id].tarball}, nil
}

func (s *Server) existingAlias(handle func(*request, objectID) (response, error)) handler {
	return func(r *request) (response, error) {
		id := s.id(r.project(), images, r.PathValue("name"))
		if _, ok := s.aliases[id]; !ok {
			return response{}, notFound("Image alias not found")
		}
		return handle(r, id)
	}
}

func (s *Server) createAlias(r *request) (response, error) {
	var alias api.ImageAliasesEntry
	if err := r.decode(&alias); err != nil {
		return response{}, err
	}
	id := s.id(r.project(), images, alias.Name)
	if _, ok := s.aliases[id]; ok {
		return response{}, api.StatusErrorf(http.StatusConflict, "Alias %q already exists", alias.Name)
	}
	return s.storeAlias(id, alias)
}

func (s *Server) getAlias(_ *request, id objectID) (response, error) {
	return response{body: s.aliases[id], etag: etagOf(s.aliases[id])}, nil
}

func (s *Server) updateAlias(r *request, id objectID) (response, error) {
	var alias api.ImageAliasesEntry
	if err := r.decodeIfMatch(etagOf(s.aliases[id]), &alias); err != nil {
		return response{}, err
	}
	return s.storeAlias(id, alias)
}

func (s *Server) storeAlias(id objectID, alias api.ImageAliasesEntry) (response, error) {
	if s.images[objectID{id.project, images, alias.Target}] == nil {
		return response{}, notFound("Image not found")
	}
	alias.Name = id.name
	s.aliases[id] = alias
	return response{}, nil
}

func (s *Server) deleteAlias(_ *request, id objectID) (response, error) {
	delete(s.aliases, id)
	return response{}, nil
}
