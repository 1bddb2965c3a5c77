package openshift

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trueup-dev/trueup/modules"
)

type connection struct {
	Kubeconfig string `json:"kubeconfig"`
	Context    string `json:"context"`
}

// connectionOf finds a connection by its name. The default one need not be declared.
func connectionOf(all map[string]jsontext.Value, name string) (connection, error) {
	var c connection
	raw := all[name]
	if raw == nil && name != "" {
		return c, fmt.Errorf("no kubernetes connection is named %q", name)
	}
	if raw == nil {
		return c, nil
	}
	err := json.Unmarshal(raw, &c)
	return c, err
}

// deferral says that a cluster cannot be asked yet.
type deferral struct {
	reason  string
	guarded bool
}

func (p *deferral) Error() string { return p.reason }

// clusters holds one client for each connection.
type clusters struct {
	mu   sync.Mutex
	made map[connection]project
}

// project is a namespace of a cluster.
type project struct {
	client          *rest.RESTClient
	host, namespace string
	// runsPlugin is set if the credentials come from a program.
	runsPlugin bool
}

func (all *clusters) open(r *modules.Resource, name, namespace string, pending *modules.Pending) (project, error) {
	link, err := connectionOf(r.Connections, name)
	if err != nil {
		return project{}, err
	}
	_, changes := pending.Get("path:" + link.Kubeconfig)
	if changes {
		return project{}, &deferral{reason: link.Kubeconfig + " is still to be written"}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	p, known := all.made[link]
	if !known {
		p, err = connect(link)
		if err != nil {
			return p, err
		}
		if all.made == nil {
			all.made = map[connection]project{}
		}
		all.made[link] = p
	}
	if p.runsPlugin && r.NoExec {
		return p, &deferral{reason: "the cluster's credentials come from a program, which may not be run now", guarded: true}
	}
	p.namespace = cmp.Or(namespace, p.namespace)
	return p, nil
}

func connect(link connection) (project, error) {
	if _, err := os.Stat(link.Kubeconfig); link.Kubeconfig != "" && errors.Is(err, fs.ErrNotExist) {
		return project{}, modules.Lacks("connection", "path:"+link.Kubeconfig, "the kubeconfig "+link.Kubeconfig)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// A migration would write to the user's folder.
	rules.MigrationRules = nil
	rules.ExplicitPath = link.Kubeconfig
	rules.WarnIfAllMissing = false
	if err := checkFiles(rules.GetLoadingPrecedence()); err != nil {
		return project{}, modules.Fail("connection", "cannot use the kubeconfig: %v", err)
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: link.Context})
	raw, _ := loader.RawConfig() // ClientConfig reports its faults
	if err := checkFiles(filesOf(&raw, link.Context)); err != nil {
		return project{}, modules.Fail("connection", "cannot use the kubeconfig: %v", err)
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return project{}, &modules.Failure{
			Field:   "connection",
			Missing: "kubeconfig:default",
			Message: "no cluster is configured; log in with oc, set KUBECONFIG, or declare a kubernetes connection",
		}
	}
	if err != nil {
		return project{}, modules.Fail("connection", "cannot use the kubeconfig: %v", err)
	}
	p := project{host: config.Host, runsPlugin: config.ExecProvider != nil}
	if p.runsPlugin {
		config.ExecProvider.StdinUnavailable = true
		config.ExecProvider.StdinUnavailableMessage = "trueup never prompts"
	}
	config.UserAgent = "trueup"
	config.WarningHandler = rest.NoWarnings{}
	// The server's own fairness, with Retry-After, sets the pace.
	config.QPS = -1
	config.NegotiatedSerializer = serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion()
	p.namespace, _, err = loader.Namespace()
	if err != nil {
		return project{}, err
	}
	p.client, err = rest.UnversionedRESTClientFor(config)
	return p, err
}
