package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// tlsConfig adds to the system's authorities those of the connection and of the host's certs.d folders.
func tlsConfig(c Connection) (*tls.Config, error) {
	authorities, pairs, err := certificateFiles(c)
	if err != nil {
		return nil, err
	}
	roots, err := readAuthorities(authorities)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{InsecureSkipVerify: c.Insecure, RootCAs: roots}
	for _, pair := range pairs {
		certificate, err := readKeyPair(pair.certificate, pair.key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate %s: %w", pair.certificate, err)
		}
		config.Certificates = append(config.Certificates, certificate)
	}
	return config, nil
}

// keyPair is the paths of a client certificate and of its key.
type keyPair struct{ certificate, key string }

// certificateFiles lists the files that the connection names, and those that Docker and Podman keep for its host.
func certificateFiles(c Connection) (authorities []string, pairs []keyPair, err error) {
	if c.CA != "" {
		authorities = append(authorities, c.CA)
	}
	if c.Cert != "" || c.Key != "" {
		pairs = append(pairs, keyPair{c.Cert, c.Key})
	}
	for _, top := range []string{userConfig("containers/certs.d"), "/etc/containers/certs.d", "/etc/docker/certs.d"} {
		if top == "" {
			continue
		}
		dir := filepath.Join(top, c.Host)
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, nil, err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch filepath.Ext(path) {
			case ".cert":
				pairs = append(pairs, keyPair{path, strings.TrimSuffix(path, ".cert") + ".key"})
			case ".crt":
				authorities = append(authorities, path)
			}
		}
	}
	return authorities, pairs, nil
}

// readAuthorities gives the system's authorities and those in the files. With no files it gives nil, which means the system's.
func readAuthorities(paths []string) (*x509.CertPool, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		text, err := regular.Read(path, maxConfigFile)
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	return roots, nil
}

func readKeyPair(certificatePath, keyPath string) (tls.Certificate, error) {
	certificate, err := regular.Read(certificatePath, maxConfigFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := regular.Read(keyPath, maxConfigFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}
