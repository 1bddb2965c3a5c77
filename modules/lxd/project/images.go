package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	lxdclient "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// RegistriesExtension marks a server that pulls images only from the image registries that are declared on it.
const RegistriesExtension = "image_registries"

// shortFingerprintLength is the length at which lxc shows one.
const shortFingerprintLength = 12

// ShortFingerprint shortens an image's fingerprint as lxc does.
func ShortFingerprint(fingerprint string) string {
	return fingerprint[:min(len(fingerprint), shortFingerprintLength)]
}

// IsFingerprint reports whether a name is an image's fingerprint, whole or shortened.
func IsFingerprint(name string) bool {
	isHex := strings.Trim(name, "0123456789abcdef") == ""
	return isHex && len(name) >= shortFingerprintLength && len(name) <= 2*sha256.Size
}

// ListImages reads the project's images once for the session, without what is pending.
func (c Client) ListImages(ctx context.Context) ([]api.Image, error) {
	lister, toBeCreated, err := c.lister(ctx, Images)
	if err != nil || toBeCreated {
		return nil, err
	}
	return c.session.images.Get(ctx, memoKey(lister.Connection, lister.Project), func() (all []api.Image, err error) {
		_, err = lister.Get(ctx, Images.Collection+"?recursion=1", &all)
		return all, err
	})
}

// ImageRegistries lists those that the client may see, once pending work is done. An older server has none.
func (c Client) ImageRegistries(ctx context.Context) ([]api.ImageRegistry, error) {
	supported, err := c.HasExtension(ctx, RegistriesExtension)
	if err != nil || !supported {
		return nil, err
	}
	listed, err := c.session.registries.Get(ctx, c.Connection, func() (all []api.ImageRegistry, err error) {
		err = c.InDefault().Read(ctx, func(lxd lxdconn.API) (err error) {
			all, err = lxd.GetImageRegistries()
			return err
		})
		if lxdconn.IsForbidden(err) {
			return nil, nil
		}
		return all, err
	})
	return c.withPendingRegistries(listed), err
}

// ImageServer is a public server of images.
type ImageServer struct {
	Address string
	// Protocol is "simplestreams", or "lxd" for the API of either product.
	Protocol string
	// Certificate is PEM, or empty if an authority has signed the server's.
	Certificate string
	// Project is the one there that holds the image, for the protocol "lxd".
	Project string
	// PublishedFor is the ID of the product whose images of a stream are meant. FindPublicImage sets it.
	PublishedFor string
}

// Open connects to the image server, for as long as ctx lasts.
func (s ImageServer) Open(ctx context.Context) (lxdclient.ImageServer, error) {
	if s.Protocol == api.ImageRegistryProtocolLXD {
		return lxdconn.PublicServer(ctx, s.Address, s.Certificate)
	}
	return lxdconn.ProductNamed(s.PublishedFor).Stream(ctx, s.Address, s.Certificate)
}

// ProtocolFor is the protocol by the name that a product gives it.
func (s ImageServer) ProtocolFor(product *lxdconn.Product) string {
	if s.Protocol == api.ImageRegistryProtocolLXD {
		return product.ID
	}
	return s.Protocol
}

// NoSuchImageError is the error of an image server that answers, but does not have the image.
type NoSuchImageError struct{ error }

// FindPublicImage finds an alias or a fingerprint on an image server, for an architecture that this server runs.
// An empty type means a container. The result is shared, and must not be changed.
//
// An image that a stream publishes for this server's product goes before one for the other. From is told which it is.
func (c Client) FindPublicImage(ctx context.Context, from *ImageServer, imageType, name string) (*api.Image, error) {
	imageType = cmp.Or(imageType, Container)
	info, err := c.Info(ctx)
	if err != nil {
		return nil, err
	}
	findFor := func(product *lxdconn.Product) (*api.Image, error) {
		from.PublishedFor = product.ID
		key := memoKey(from.Address, from.Certificate, from.PublishedFor, imageType, name, c.Server)
		return c.session.publicImages.Get(ctx, key, func() (*api.Image, error) {
			return from.find(ctx, imageType, name, info.Environment.Architectures)
		})
	}
	own := lxdconn.ProductOf(info)
	found, err := findFor(own)
	_, noSuchImage := errors.AsType[NoSuchImageError](err)
	if noSuchImage && from.Protocol == api.ImageRegistryProtocolSimpleStreams {
		return findFor(own.Other())
	}
	return found, err
}

func (s ImageServer) find(ctx context.Context, imageType, name string, architectures []string) (*api.Image, error) {
	shown := download.Display(s.Address)
	server, err := s.Open(ctx)
	var all []api.Image
	if err == nil {
		all, err = server.GetImages()
	}
	if err != nil {
		return nil, modules.Fail("source", "cannot list the images of %s: %v", shown, err)
	}
	fingerprint := name
	if !IsFingerprint(name) {
		fingerprint = aliasFingerprint(server, imageType, name, architectures)
	}
	for i := range all {
		if fingerprint != "" && strings.HasPrefix(all[i].Fingerprint, fingerprint) {
			return &all[i], nil
		}
	}
	return nil, NoSuchImageError{fmt.Errorf("%s has no %s image %q for %s", shown, imageType, name, strings.Join(architectures, " or "))}
}

// aliasFingerprint gives an alias's image for the first of the architectures that has one, or nothing.
func aliasFingerprint(server lxdclient.ImageServer, imageType, name string, architectures []string) string {
	// The server has just answered a listing, so an error here means that it has no such alias.
	byArchitecture, _ := server.GetImageAliasArchitectures(imageType, name)
	for _, architecture := range architectures {
		entry := byArchitecture[architecture]
		if entry != nil && entry.Target != "" {
			return entry.Target
		}
	}
	return ""
}
