package cluster

import (
	"cmp"
	"errors"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// maxConfigFile is the size of the largest kubeconfig, certificate or token file.
const maxConfigFile = 16 << 20

// checkFiles refuses the files that the client library would wait on or read without end. It leaves other faults to the library.
func checkFiles(paths []string) error {
	for _, path := range paths {
		_, err := regular.Read(path, maxConfigFile)
		if errors.Is(err, regular.ErrNotRegular) || errors.Is(err, regular.ErrTooLarge) {
			return err
		}
	}
	return nil
}

// filesOf lists the files that a context of a kubeconfig names. For "" that is the current one.
func filesOf(config *api.Config, context string) []string {
	chosen := config.Contexts[cmp.Or(context, config.CurrentContext)]
	if chosen == nil {
		return nil
	}
	var paths []string
	cluster := config.Clusters[chosen.Cluster]
	if cluster != nil {
		paths = append(paths, cluster.CertificateAuthority)
	}
	user := config.AuthInfos[chosen.AuthInfo]
	if user != nil {
		paths = append(paths, user.ClientCertificate, user.ClientKey, user.TokenFile)
	}
	return paths
}
